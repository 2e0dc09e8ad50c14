// The keys that have changed since a tree was last refreshed. The trigger gathers them in memory
// and writes them to the store in batches, at the latest as their transaction commits.
#pragma once

#include "pg/base/callback.h"
#include "pg/tree/stored_value.h"

extern "C" {
#include <nodes/pg_list.h>
}

namespace hellpk::pg::tree {

void log_key(Oid table, uint32 signature, Bytes key);

// Visits the batches that this transaction has not yet written.
void visit_unwritten_batches(Oid table, Callback<void(Bytes)> visit);

// Writes the batches that can be written now, for a refresh to consume.
void write_batches_for_refresh(Oid table);

// TRUNCATE shows in a table's file number, unless the file is new in the same transaction.
// So this watches the given relations until the transaction ends.
void watch_for_truncation(Oid table, const List* relations);

// Has a background worker refresh the tree if this transaction commits.
void refresh_after_commit(Oid table);

}  // namespace hellpk::pg::tree

// What the current transaction has done to each tree. The trigger gathers changes in memory, and
// they go to the log in batches, at the latest as their transaction commits.
#pragma once

#include "pg/tree/change_batches.h"
#include "pg/tree/definition.h"

namespace hellpk::pg::tree {

// Notes that a row has changed, and who wrote the version that it had, if any. False if the log
// already says that all rows have, and wants no details.
bool note_change(TreeId tree, TransactionId old_writer);
void log_change(TreeId tree, const BatchHeading& heading, const RowChange& change);
void log_change_without_key(TreeId tree);

// Whether this transaction's records, as a reader of this header finds them, are just what its
// changes do to the table that the snapshot sees.
bool own_changes_add_up(TreeId tree, Snapshot snapshot, const Header& header);

void visit_unwritten_batches(TreeId tree, Callback<void(Bytes)> visit);
void write_batches_for_refresh(TreeId tree);

// TRUNCATE shows in a table's file number, unless the file is new in the same transaction.
// So this watches the given relations until the transaction ends.
void watch_for_truncation(TreeId tree, const List* relations);

// Has a background worker refresh the tree if this transaction commits.
void refresh_after_commit(TreeId tree, bool warns_if_none_is_free);

}  // namespace hellpk::pg::tree

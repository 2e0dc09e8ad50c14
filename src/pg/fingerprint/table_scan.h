// Reads a table once and hands over each row's key and encoding.
#pragma once

#include "core/fingerprint/fingerprint.h"
#include "pg/common/callback.h"
#include "pg/common/server.h"

extern "C" {
#include <nodes/pg_list.h>
#include <utils/snapshot.h>
}

namespace hellpk::pg {

struct TableScan {
  Oid table = InvalidOid;  // read with its partitions and children, as SELECT would
  Snapshot snapshot = nullptr;
  List* key = NIL;               // column names (char*), handed over in this order
  List* columns = NIL;           // column names (char*) to encode, in any order; NIL for all
  const char* filter = nullptr;  // an SQL condition, which may use the table's bare name
};

// Valid during the visit only. Key values may be toasted.
struct ScannedRow {
  const Datum* key;
  const bool* key_is_null;
  fingerprint::Bytes encoded;  // see fingerprint::hash_row()
};

// Runs with the caller's rights, and needs SELECT on all rows. Rows come in no set order. `visit`
// runs in a memory context that is reset after each row.
void scan_table(const TableScan& scan, Callback<void(const ScannedRow&)> visit);

// The index behind the table's primary key, deferrable or not; InvalidOid if it has none.
Oid primary_key_index(Oid table);

// The names (char*) of the primary key's columns, in the key's order; NIL if it has none.
List* primary_key_columns(Oid table);

}  // namespace hellpk::pg

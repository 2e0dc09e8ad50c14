// Reading a table through the executor, with the caller's rights.
#pragma once

#include "core/fingerprint/fingerprint.h"
#include "pg/base/callback.h"
#include "pg/table/primary_key.h"

extern "C" {
#include <nodes/pg_list.h>
#include <utils/snapshot.h>
}

namespace hellpk::pg {

inline const char* name_at(const List* names, int index) {
  return static_cast<const char*>(list_nth(names, index));
}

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
  Bytes encoded;  // see fingerprint::hash_row()
};

// Reads the table once, in no set order. Needs SELECT on all rows. `visit` runs in a memory context
// that is reset after each row.
void scan_table(const TableScan& scan, Callback<void(const ScannedRow&)> visit);

}  // namespace hellpk::pg

// Reads a catalog past the system caches.
#pragma once

#include "pg/common/callback.h"
#include "pg/common/server.h"

extern "C" {
#include <access/genam.h>
#include <access/table.h>
#include <utils/fmgroids.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg {

// Visits the rows that have `value` in the first column of `index`: as they are now, or as they
// were for a snapshot.
inline void scan_catalog(Oid catalog, Oid index, AttrNumber column, Oid value,
                         Callback<void(HeapTuple)> visit, Snapshot snapshot = nullptr) {
  ScanKeyData key;
  ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
  Relation relation = table_open(catalog, AccessShareLock);
  if (snapshot == nullptr) InvalidateCatalogSnapshot();
  SysScanDesc scan = systable_beginscan(relation, index, true, snapshot, 1, &key);
  while (HeapTuple tuple = systable_getnext(scan)) visit(tuple);
  systable_endscan(scan);
  table_close(relation, AccessShareLock);
}

}  // namespace hellpk::pg

// Reading the system catalogs.
#pragma once

#include "pg/base/callback.h"
#include "pg/base/server.h"

extern "C" {
#include <access/genam.h>
#include <access/htup_details.h>
#include <access/table.h>
#include <utils/fmgroids.h>
#include <utils/snapmgr.h>
#include <utils/syscache.h>
}

namespace hellpk::pg {

// The fixed columns of a catalog's row: fields_of<Form_pg_type>(row)->typlen.
template <typename Form>
Form fields_of(HeapTuple row) {
  return reinterpret_cast<Form>(GETSTRUCT(row));
}

// A copy, in the current memory context, of a row that must exist.
inline HeapTuple cached_row(int cache, Oid object) {
  HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(object));
  if (row == nullptr) elog(ERROR, "cache lookup failed for object %u in cache %d", object, cache);
  return row;
}

// Visits the rows that have `value` in the first column of `index`, past the system caches: as they
// are now, or as they were for a snapshot.
inline void scan_catalog(Oid catalog, Oid index, AttrNumber column, Oid value,
                         Callback<void(HeapTuple)> visit, Snapshot snapshot = nullptr) {
  ScanKeyData key;
  ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
  Relation relation = table_open(catalog, AccessShareLock);
  // A change that sends no invalidation leaves the catalog snapshot stale, so take a new one.
  if (snapshot == nullptr) InvalidateCatalogSnapshot();
  SysScanDesc scan = systable_beginscan(relation, index, true, snapshot, 1, &key);
  while (HeapTuple tuple = systable_getnext(scan)) visit(tuple);
  systable_endscan(scan);
  table_close(relation, AccessShareLock);
}

}  // namespace hellpk::pg

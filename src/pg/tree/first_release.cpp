#include "pg/tree/first_release.h"

#include "pg/base/catalog.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/tree/stored_value.h"

extern "C" {
#include <access/heapam.h>
#include <access/xact.h>
#include <catalog/pg_class.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace hellpk::pg::tree {
namespace {

// The store's rows are (table, slot, bytes), with an index on the first two.
enum : AttrNumber { kTableColumn = 1, kSlotColumn, kBytesColumn };
constexpr int64 kAllChangedSlot = -2;
constexpr int64 kHeaderSlot = 0;

// After the update its name is anyone's.
Oid shared_store() {
  const Oid store = get_relname_relid("_hellpk_tree_store", own_objects().schema);
  return OidIsValid(store) && is_own_object(RelationRelationId, store) ? store : InvalidOid;
}

// REINDEX CONCURRENTLY keeps a second one for a while.
void for_each_index(Relation store, LOCKMODE lock, Callback<void(Relation)> visit) {
  const List* indexes = RelationGetIndexList(store);
  for (const Oid oid : Each<Oid>(indexes)) {
    Relation index = index_open(oid, lock);
    const auto* form = index->rd_index;
    if (form->indisready && form->indnatts == 2 && form->indkey.values[0] == kTableColumn &&
        form->indkey.values[1] == kSlotColumn) {
      visit(index);
    }
    index_close(index, NoLock);
  }
}

}  // namespace

bool awaits_update() { return OidIsValid(shared_store()); }

// One row for each subtransaction is enough, since this library never removes any.
void outdate_first_release_tree(Oid table) {
  static FullTransactionId last_writer = InvalidFullTransactionId;
  static Oid last_table = InvalidOid;
  const FullTransactionId writer = GetCurrentFullTransactionId();
  if (FullTransactionIdEquals(writer, last_writer) && table == last_table) return;
  const Oid oid = shared_store();
  if (!OidIsValid(oid)) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("extension hellpk was updated during this statement"));
  }
  Relation store = table_open(oid, RowExclusiveLock);
  Datum values[] = {ObjectIdGetDatum(table), Int64GetDatum(kAllChangedSlot),
                    PointerGetDatum(cstring_to_text(""))};
  bool is_null[std::size(values)] = {};
  HeapTuple row = heap_form_tuple(RelationGetDescr(store), values, is_null);
  heap_insert(store, row, FirstCommandId, HEAP_INSERT_NO_LOGICAL, nullptr);
  for_each_index(store, RowExclusiveLock, [&](Relation index) {
    index_insert(index, values, is_null, &row->t_self, store, UNIQUE_CHECK_NO, false, nullptr);
  });
  table_close(store, NoLock);
  last_writer = writer;
  last_table = table;
}

// A header begins with its version, the table's stamp and this one.
std::optional<uint64> first_release_aggregates_stamp(Oid table) {
  const Oid oid = shared_store();
  if (!OidIsValid(oid)) return std::nullopt;
  std::optional<uint64> stamp;
  Relation store = table_open(oid, AccessShareLock);
  for_each_index(store, AccessShareLock, [&](Relation index) {
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], kTableColumn, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
    ScanKeyInit(&keys[1], kSlotColumn, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(kHeaderSlot));
    SysScanDesc scan =
        systable_beginscan(store, RelationGetRelid(index), true, SnapshotSelf, 2, keys);
    if (HeapTuple row = systable_getnext(scan)) {
      bool is_null = false;
      ByteReader in{content_of(heap_getattr(row, kBytesColumn, RelationGetDescr(store), &is_null))};
      if (in.take_leb128() == 1) {
        in.take_word();
        stamp = in.take_word();
      }
    }
    systable_endscan(scan);
  });
  table_close(store, AccessShareLock);
  return stamp;
}

}  // namespace hellpk::pg::tree

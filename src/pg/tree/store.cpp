#include "pg/tree/store.h"

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"

extern "C" {
#include <access/heapam.h>
#include <access/xact.h>
#include <miscadmin.h>
#include <utils/fmgroids.h>
}

namespace hellpk::pg::tree {
namespace {

enum : AttrNumber { kTableColumn = 1, kSlotColumn, kBytesColumn };

ScanKeyData table_key(StrategyNumber strategy, RegProcedure comparison, Oid table) {
  ScanKeyData key;
  ScanKeyInit(&key, kTableColumn, strategy, comparison, ObjectIdGetDatum(table));
  return key;
}

void require_expected_columns(Relation index) {
  if (index->rd_index->indnatts != 2 || index->rd_index->indkey.values[0] != kTableColumn ||
      index->rd_index->indkey.values[1] != kSlotColumn) {
    elog(ERROR, "index \"%s\" does not belong on the tree store", RelationGetRelationName(index));
  }
}

// The schema's owner may drop the index and give its name to one of their own, so no name is used.
Relation open_valid_index(Relation store) {
  List* indexes = RelationGetIndexList(store);
  for (const Oid oid : Each<Oid>(indexes)) {
    Relation index = index_open(oid, AccessShareLock);
    if (index->rd_index->indisvalid) {
      require_expected_columns(index);
      list_free(indexes);
      return index;
    }
    index_close(index, AccessShareLock);
  }
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("the store of fingerprint trees has lost its index"),
          errhint("As a superuser, create an index on %s (tbl, slot).",
                  RelationGetRelationName(store)));
}

TransactionId writer_of(TupleTableSlot* row) {
  HeapTuple tuple = ExecFetchSlotHeapTuple(row, false, nullptr);
  return HeapTupleHeaderGetXmin(tuple->t_data);
}

}  // namespace

Store::Store(Oid table, Snapshot snapshot, LOCKMODE lock)
    : table_(table), snapshot_(snapshot), heap_(table_open(own_objects().tree_store, lock)) {}

void Store::close() {
  if (index_ != nullptr) {
    ExecDropSingleTupleTableSlot(row_);
    index_close(index_, NoLock);
  }
  table_close(heap_, NoLock);
}

void Store::scan(ScanKey keys, int count, Callback<bool(TupleTableSlot*)> visit) {
  if (index_ == nullptr) {
    index_ = open_valid_index(heap_);
    row_ = in_context(context_, [&] { return table_slot_create(heap_, nullptr); });
  }
  IndexScanDesc scan = begin_index_scan(heap_, index_, snapshot_, count);
  index_rescan(scan, keys, count, nullptr, 0);
  while (index_getnext_slot(scan, ForwardScanDirection, row_)) {
    CHECK_FOR_INTERRUPTS();
    slot_getallattrs(row_);
    if (!visit(row_)) break;
  }
  ExecClearTuple(row_);
  index_endscan(scan);
}

void Store::read(int64 slot, Callback<bool(const StoredRow&)> visit) {
  ScanKeyData keys[2] = {table_key(BTEqualStrategyNumber, F_OIDEQ, table_)};
  ScanKeyInit(&keys[1], kSlotColumn, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(slot));
  scan(keys, 2, [&](TupleTableSlot* row) {
    return visit({row->tts_tid, TransactionIdIsCurrentTransactionId(writer_of(row)),
                  content_of(row->tts_values[kBytesColumn - 1])});
  });
}

void Store::for_each_log_writer(Callback<void(TransactionId)> visit) {
  ScanKeyData keys[2] = {table_key(BTEqualStrategyNumber, F_OIDEQ, table_)};
  ScanKeyInit(&keys[1], kSlotColumn, BTLessStrategyNumber, F_INT8LT, Int64GetDatum(kHeaderSlot));
  scan(keys, 2, [&](TupleTableSlot* row) {
    visit(writer_of(row));
    return true;
  });
}

void Store::insert(int64 slot, Bytes bytes) {
  bytea* content = to_bytea(bytes);
  Datum values[] = {ObjectIdGetDatum(table_), Int64GetDatum(slot), PointerGetDatum(content)};
  bool is_null[std::size(values)] = {};
  HeapTuple tuple = heap_form_tuple(RelationGetDescr(heap_), values, is_null);
  // A log row is written after the changes it names, yet every snapshot that sees them must see it.
  heap_insert(heap_, tuple, slot < kHeaderSlot ? FirstCommandId : GetCurrentCommandId(true), 0,
              nullptr);
  // REINDEX CONCURRENTLY keeps a second index for a while.
  List* indexes = RelationGetIndexList(heap_);
  for (const Oid oid : Each<Oid>(indexes)) {
    Relation index = index_open(oid, RowExclusiveLock);
    require_expected_columns(index);
    if (index->rd_index->indisready) {
      index_insert(index, values, is_null, &tuple->t_self, heap_, UNIQUE_CHECK_NO, false, nullptr);
    }
    index_close(index, NoLock);
  }
  list_free(indexes);
  heap_freetuple(tuple);
  pfree(content);
}

void Store::remove(ItemPointerData address) { simple_heap_delete(heap_, &address); }

void Store::remove_all() {
  ScanKeyData key = table_key(BTEqualStrategyNumber, F_OIDEQ, table_);
  scan(&key, 1, [&](TupleTableSlot* row) {
    remove(row->tts_tid);
    return true;
  });
}

Oid Store::next_table() {
  ScanKeyData key = table_key(BTGreaterStrategyNumber, F_OIDGT, table_);
  Oid next = InvalidOid;
  scan(&key, 1, [&](TupleTableSlot* row) {
    next = DatumGetObjectId(row->tts_values[kTableColumn - 1]);
    return false;
  });
  return next;
}

}  // namespace hellpk::pg::tree

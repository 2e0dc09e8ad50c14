#include "pg/prefilter/unique/checker.h"

#include <algorithm>
#include <utility>

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/prefilter/index/heap_keys.h"
#include "pg/prefilter/index/reader.h"

extern "C" {
#include <access/heapam.h>
#include <access/table.h>
#include <access/visibilitymap.h>
#include <access/xact.h>
#include <miscadmin.h>
#include <utils/datum.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::prefilter {
namespace {

// A batch ends at whichever comes first.
constexpr size_t kBatchRows = 1 << 17;
constexpr size_t kBatchBytes = 16 << 20;

// A relation lock would not do: from 16 on, the planner locks a partitioned index for every writer.
void lock_checks(Oid index, LOCKMODE mode) {
  LockDatabaseObject(RelationRelationId, index, 0, mode);
}

// The rows were written first, so an ATTACH that comes after this finds them.
void wait_for_attach(Oid index) {
  lock_checks(index, RowExclusiveLock);
  UnlockDatabaseObject(RelationRelationId, index, 0, RowExclusiveLock);
}

[[noreturn]] void report_missing_btree(Oid leaf, const GlobalIndex& index) {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("cannot check the unique key of prefilter \"%s\" in partition \"%s\"",
                 get_rel_name(index.oid), get_rel_name(leaf)),
          errdetail("The partition has no valid B-tree that begins with the same columns."),
          errhint("Create one, or REINDEX it."));
}

// Whether a dead version was replaced or deleted by a transaction that `snapshot` sees as running.
bool died_after(HeapTupleHeader version, Snapshot snapshot) {
  if ((version->t_infomask & HEAP_XMAX_INVALID) != 0 ||
      HEAP_XMAX_IS_LOCKED_ONLY(version->t_infomask)) {
    return false;
  }
  const TransactionId writer = HeapTupleHeaderGetUpdateXid(version);
  return TransactionIdIsNormal(writer) && !TransactionIdIsCurrentTransactionId(writer) &&
         XidInMVCCSnapshot(writer, snapshot) && TransactionIdDidCommit(writer);
}

bool is_visible(HeapTuple row, Snapshot snapshot, Buffer buffer) {
  return HeapTupleSatisfiesVisibility(row, snapshot, buffer);
}

}  // namespace

void hold_off_checks(Oid index) { lock_checks(index, ShareRowExclusiveLock); }

void require_checkable(const Partition& partition, const GlobalIndex& index) {
  if (partition.kind == RELKIND_FOREIGN_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("cannot keep the key of prefilter \"%s\" unique in foreign table \"%s\"",
                   get_rel_name(index.oid), get_rel_name(partition.oid)),
            errdetail("Its rows can be written without this server's knowledge."));
  }
}

Checker::Checker(const GlobalIndex& index, Snapshot snapshot)
    : index_(index), types_{index.key.count, {}}, snapshot_(snapshot), capacity_(16) {
  for (int at = 0; at < types_.count; ++at) types_.types[at] = *key_type_of(index.key.types[at]);
  wait_for_attach(index.oid);
  LeafSearch search;
  search.with_detaching = true;
  leaves_ = search.run(index.table);
  memory_ = AllocSetContextCreate(CurrentMemoryContext, "prefilter check", ALLOCSET_SMALL_SIZES);
  batch_ = AllocSetContextCreate(memory_, "prefilter check batch", ALLOCSET_DEFAULT_SIZES);
  rows_ = static_cast<Row*>(MemoryContextAlloc(memory_, capacity_ * sizeof(Row)));
}

void Checker::add(Relation leaf, const KeyColumns& key, HeapTuple row) {
  Datum values[kMaxColumns];
  if (!read_key(row, RelationGetDescr(leaf), key.span(), values)) return;
  if (count_ == capacity_) {
    rows_ = static_cast<Row*>(repalloc(rows_, 2 * capacity_ * sizeof(Row)));
    capacity_ *= 2;
  }
  MemoryContext outer = MemoryContextSwitchTo(batch_);
  auto* own = static_cast<Datum*>(palloc(key.count * sizeof(Datum)));
  for (int at = 0; at < key.count; ++at) {
    const auto* column = TupleDescAttr(RelationGetDescr(leaf), key.numbers[at] - 1);
    own[at] = column->attlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(values[at]))
                                   : datumCopy(values[at], column->attbyval, column->attlen);
  }
  rows_[count_++] = {types_.hash(own), own, RelationGetRelid(leaf), row->t_self, false};
  MemoryContextSwitchTo(outer);
}

void Checker::check_if_full() {
  CHECK_FOR_INTERRUPTS();
  if (count_ >= kBatchRows || MemoryContextMemAllocated(batch_, false) >= kBatchBytes) check();
}

void Checker::add_rows(Oid leaf, std::span<ItemPointerData> addresses) {
  Relation table = table_open(leaf, AccessShareLock);
  const KeyColumns key = Partition::of(leaf, index_).key;
  for (const ItemPointerData& address : addresses) {
    HeapTupleData row{};
    row.t_self = address;
    Buffer buffer = InvalidBuffer;
    if (!heap_fetch(table, SnapshotSelf, &row, &buffer, false)) continue;
    add(table, key, &row);
    ReleaseBuffer(buffer);
    check_if_full();
  }
  table_close(table, AccessShareLock);
}

// While `checked` is registered, VACUUM cannot mark a page as all-visible that has a newer row.
int64_t Checker::add_partition(Oid leaf, Snapshot checked) {
  Relation table = table_open(leaf, AccessShareLock);
  const KeyColumns key = Partition::of(leaf, index_).key;
  Snapshot wanted = snapshot_ != nullptr ? snapshot_ : SnapshotSelf;
  BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
  Buffer map = InvalidBuffer;
  int64_t added = 0;
  const BlockNumber blocks = RelationGetNumberOfBlocks(table);
  for (BlockNumber block = 0; block < blocks; ++block) {
    check_if_full();
    if (checked != nullptr && VM_ALL_VISIBLE(table, block, &map)) continue;
    const Buffer buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    HeapTupleData found[MaxHeapTuplesPerPage];
    size_t count = 0;
    for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; --offset) {
      if (!ItemIdIsNormal(PageGetItemId(page, offset))) continue;
      HeapTupleData row = tuple_at(table, page, block, offset);
      if ((checked == nullptr || !is_visible(&row, checked, buffer)) &&
          is_visible(&row, wanted, buffer)) {
        found[count++] = row;
      }
    }
    // The pin keeps the rows in place.
    LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
    for (HeapTupleData& row : std::span(found, count)) add(table, key, &row);
    added += static_cast<int64_t>(count);
    ReleaseBuffer(buffer);
  }
  if (map != InvalidBuffer) ReleaseBuffer(map);
  FreeAccessStrategy(strategy);
  table_close(table, NoLock);
  return added;
}

// Each pass ends before it waits, so a duplicate that is certain never waits for one that is not.
void Checker::check() {
  MemoryContext outer = MemoryContextSwitchTo(batch_);
  while (count_ > 0) {
    // It also keeps VACUUM from removing any version that dies during the pass.
    Snapshot now = RegisterSnapshot(GetLatestSnapshot());
    blocker_ = {};
    for (const Oid leaf : Each<Oid>(leaves_)) search_partition(leaf, now);
    UnregisterSnapshot(now);

    size_t kept = 0;
    for (Row& row : std::span(rows_, count_)) {
      if (std::exchange(row.in_doubt, false)) rows_[kept++] = row;
    }
    count_ = kept;
    const TransactionId writer =
        TransactionIdIsValid(blocker_.xmin) ? blocker_.xmin : blocker_.xmax;
    if (blocker_.speculativeToken != 0) {
      SpeculativeInsertionWait(writer, blocker_.speculativeToken);
    } else if (TransactionIdIsValid(writer)) {
      XactLockTableWait(writer, nullptr, nullptr, XLTW_None);
    }
  }
  MemoryContextSwitchTo(outer);
  MemoryContextReset(batch_);
}

void Checker::finish() {
  check();
  MemoryContextDelete(memory_);
}

void Checker::search_partition(Oid leaf, Snapshot now) {
  CHECK_FOR_INTERRUPTS();
  const Partition partition = Partition::of(leaf, index_);
  require_checkable(partition, index_);
  auto* candidates = static_cast<Row**>(palloc(count_ * sizeof(Row*)));
  size_t count = 0;
  const uint64_t horizon = snapshot_ != nullptr ? horizon_of(snapshot_) : UINT64_MAX;
  with_reader(partition.filter, horizon, [&](Reader* reader) {
    for (Row& row : std::span(rows_, count_)) {
      // A row's own filter always passes it.
      const bool maybe =
          row.leaf == leaf ? !partition.unique : reader == nullptr || reader->may_contain(row.hash);
      if (maybe) candidates[count++] = &row;
    }
  });
  if (count > 0) search_btree(leaf, {candidates, count}, now);
  pfree(static_cast<void*>(candidates));
}

void Checker::search_btree(Oid leaf, std::span<Row*> candidates, Snapshot now) {
  Relation table = try_table_open(leaf, AccessShareLock);
  if (table == nullptr) return;
  Relation btree = open_btree(leaf, index_, AccessShareLock, false);
  if (btree == nullptr) report_missing_btree(leaf, index_);
  const KeyColumns key = Partition::of(leaf, index_).key;
  ScanKeyData conditions[kMaxColumns];
  int positions[kMaxColumns];
  for (int at = 0; at < key.count; ++at) {
    const int position = positions[at] = key.position_of(btree->rd_index->indkey.values[at]);
    const Oid type = key.types[position];
    ScanKeyEntryInitialize(&conditions[at], 0, static_cast<AttrNumber>(at + 1),
                           BTEqualStrategyNumber, type, btree->rd_indcollation[at],
                           get_opcode(get_opfamily_member(key.families[position], type, type, 1)),
                           0);
  }

  // In key order, one descent finds its pages in the cache where the last one left them.
  FmgrInfo* compare = index_getprocinfo(btree, 1, BTORDER_PROC);
  std::ranges::sort(candidates, [&](const Row* left, const Row* right) {
    return DatumGetInt32(FunctionCall2Coll(compare, btree->rd_indcollation[0],
                                           left->values[positions[0]],
                                           right->values[positions[0]])) < 0;
  });

  TupleTableSlot* other = table_slot_create(table, nullptr);
  IndexScanDesc scan =
      begin_index_scan(table, btree, snapshot_ != nullptr ? snapshot_ : SnapshotAny, key.count);
  for (Row* row : candidates) {
    CHECK_FOR_INTERRUPTS();
    for (int at = 0; at < key.count; ++at) conditions[at].sk_argument = row->values[positions[at]];
    index_rescan(scan, conditions, key.count, nullptr, 0);
    const auto is_own = [&](ItemPointer address) {
      return row->leaf == leaf && ItemPointerEquals(address, &row->address);
    };
    while (ItemPointer address = index_getnext_tid(scan, ForwardScanDirection)) {
      if (is_own(address)) continue;
      while (index_fetch_heap(scan, other)) {
        if (!is_own(&other->tts_tid)) judge_version(*row, other, now);
        if (!scan->xs_heap_continue) break;
      }
    }
  }
  index_endscan(scan);
  ExecDropSingleTupleTableSlot(other);
  index_close(btree, AccessShareLock);
  table_close(table, AccessShareLock);
}

// An index scan can pass the place of a row's new version before that is written, and find the old
// one dead. So a version that died during the pass leaves the key in doubt.
void Checker::judge_version(Row& row, TupleTableSlot* other, Snapshot now) {
  if (snapshot_ != nullptr) report_duplicate(row);
  const auto* slot = reinterpret_cast<BufferHeapTupleTableSlot*>(other);
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
  const bool may_live = is_visible(slot->base.tuple, &dirty, slot->buffer);
  row.in_doubt |= may_live || died_after(slot->base.tuple->t_data, now);
  LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
  if (!may_live) return;
  if (!TransactionIdIsValid(dirty.xmin) && !TransactionIdIsValid(dirty.xmax)) report_duplicate(row);
  if (!TransactionIdIsValid(blocker_.xmin) && !TransactionIdIsValid(blocker_.xmax))
    blocker_ = dirty;
}

void Checker::report_duplicate(const Row& row) const {
  Relation table = table_open(index_.table, NoLock);
  Relation index = index_open(index_.oid, AccessShareLock);
  bool nulls[kMaxColumns] = {};
  // Null unless the role may read the key's columns, with no row security.
  const char* key = BuildIndexValueDescription(index, row.values, nulls);
  const char* name = RelationGetRelationName(index);
  ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
          snapshot_ != nullptr
              ? errmsg("could not make prefilter \"%s\" unique", name)
              : errmsg("duplicate key value violates unique constraint \"%s\"", name),
          snapshot_ == nullptr ? (key != nullptr ? errdetail("Key %s already exists.", key) : 0)
          : key != nullptr     ? errdetail("Key %s is duplicated.", key)
                               : errdetail("Duplicate keys exist."),
          errtableconstraint(table, name));
}

}  // namespace hellpk::pg::prefilter

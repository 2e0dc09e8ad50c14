#include "pg/prefilter/index/heap_keys.h"

#include <algorithm>

#include "pg/base/compat.h"
#include "pg/prefilter/index/predicate.h"
#include "pg/prefilter/index/reader.h"
#include "pg/prefilter/index/writer.h"

extern "C" {
#include <access/detoast.h>
#include <access/genam.h>
#include <access/heapam.h>
#include <access/table.h>
#include <access/toast_internals.h>
#include <access/xact.h>
#include <executor/executor.h>
#include <optimizer/optimizer.h>
#include <utils/fmgroids.h>
#include <utils/memutils.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::prefilter {
namespace {

// Returns null if chunks are missing. No snapshot protects them, so the row may have died and they
// may have been pruned since its block was copied; the server's own fetch would raise an error.
varlena* fetch_external(Relation heap, const varlena* pointer) {
  varatt_external external;
  VARATT_EXTERNAL_GET_POINTER(external, pointer);
  const size_t size = VARATT_EXTERNAL_GET_EXTSIZE(external);
  auto* value = static_cast<varlena*>(palloc(size + VARHDRSZ));
  if (VARATT_EXTERNAL_IS_COMPRESSED(external)) {
    SET_VARSIZE_COMPRESSED(value, size + VARHDRSZ);
  } else {
    SET_VARSIZE(value, size + VARHDRSZ);
  }

  Relation toast = table_open(heap->rd_rel->reltoastrelid, AccessShareLock);
  Relation index =
      index_open(toast_get_valid_index(toast->rd_id, AccessShareLock), AccessShareLock);
  ScanKeyData key;
  ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(external.va_valueid));
  SysScanDesc scan = systable_beginscan_ordered(toast, index, SnapshotAny, 1, &key);
  size_t filled = 0;
  while (HeapTuple tuple = systable_getnext_ordered(scan, ForwardScanDirection)) {
    bool is_null;
    const char* chunk = DatumGetPointer(heap_getattr(tuple, 3, RelationGetDescr(toast), &is_null));
    const size_t chunk_size = VARSIZE_ANY_EXHDR(chunk);
    if (filled + chunk_size <= size)
      memcpy(VARDATA(value) + filled, VARDATA_ANY(chunk), chunk_size);
    filled += chunk_size;
  }
  systable_endscan_ordered(scan);
  index_close(index, AccessShareLock);
  table_close(toast, AccessShareLock);
  return filled == size ? value : nullptr;
}

// As ANALYZE counts, for pg_class.reltuples.
bool counts_as_live(HTSV_Result state, HeapTupleHeader header) {
  switch (state) {
    case HEAPTUPLE_INSERT_IN_PROGRESS:
      return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header));
    case HEAPTUPLE_DELETE_IN_PROGRESS:
      return !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header));
    default:
      return state == HEAPTUPLE_LIVE;
  }
}

}  // namespace

HeapTupleData tuple_at(Relation heap, Page page, BlockNumber block, OffsetNumber offset) {
  ItemId item = PageGetItemId(page, offset);
  HeapTupleData tuple;
  tuple.t_len = ItemIdGetLength(item);
  ItemPointerSet(&tuple.t_self, block, offset);
  tuple.t_tableOid = RelationGetRelid(heap);
  tuple.t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
  return tuple;
}

HeapKeys::HeapKeys(Relation heap, Relation index, BufferAccessStrategy strategy)
    : heap_(heap),
      strategy_(strategy),
      key_(KeyTypes::of(index)),
      horizon_(oldest_horizon(heap)),
      harmless_(has_harmless_predicate(index)),
      estate_(CreateExecutorState()),
      context_(GetPerTupleExprContext(estate_)) {
  std::ranges::copy(columns_of(index), columns_.begin());
  // Preparing a predicate may run a user's code, which ON COMMIT DELETE ROWS must not.
  List* predicate = RelationGetNumberOfBlocks(heap) == 0 ? NIL : RelationGetIndexPredicate(index);
  predicate_ = ExecPrepareQual(predicate, estate_);
  pull_varattnos(reinterpret_cast<Node*>(predicate), 1, &predicate_columns_);
  context_->ecxt_scantuple = MakeSingleTupleTableSlot(RelationGetDescr(heap), &TTSOpsHeapTuple);
}

void HeapKeys::close() {
  ExecDropSingleTupleTableSlot(context_->ecxt_scantuple);
  FreeExecutorState(estate_);
}

// One lock covers the whole block: between two, a HOT update could move a row to a slot already
// read.
size_t HeapKeys::copy_block(BlockNumber block, Version* versions) {
  const Buffer buffer = ReadBufferExtended(heap_, MAIN_FORKNUM, block, RBM_NORMAL, strategy_);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  memcpy(copy_.data, page, BLCKSZ);
  const OffsetNumber last = PageGetMaxOffsetNumber(page);
  size_t count = 0;
  size_t live = 0;
  for (OffsetNumber offset = FirstOffsetNumber; offset <= last && count < kMaxPerBlock; ++offset) {
    if (!ItemIdIsNormal(PageGetItemId(page, offset))) continue;
    HeapTupleData tuple = tuple_at(heap_, page, block, offset);
    const HTSV_Result state =
        PageIsAllVisible(page)
            ? HEAPTUPLE_LIVE
            : HeapTupleSatisfiesVacuum(&tuple, static_cast<TransactionId>(horizon_), buffer);
    if (state == HEAPTUPLE_DEAD) continue;
    versions[count] = {offset, counts_as_live(state, tuple.t_data)};
    live += versions[count++].live;
  }
  UnlockReleaseBuffer(buffer);
  live_rows_ += static_cast<double>(live);
  return count;
}

bool HeapKeys::is_outside_predicate(HeapTuple tuple) {
  if (predicate_ == nullptr) return false;
  TupleTableSlot* row = ExecStoreHeapTuple(tuple, context_->ecxt_scantuple, false);
  // A value stored out of line may vanish while the predicate reads it.
  for (int member = -1; HeapTupleHasExternal(tuple) &&
                        (member = bms_next_member(predicate_columns_, member)) >= 0;) {
    const int column = member + FirstLowInvalidHeapAttributeNumber;
    if (column < 1) return false;
    bool is_null;
    const Datum value = slot_getattr(row, column, &is_null);
    if (!is_null && TupleDescAttr(row->tts_tupleDescriptor, column - 1)->attlen == -1 &&
        VARATT_IS_EXTERNAL(DatumGetPointer(value))) {
      return false;
    }
  }
  return !ExecQualAndReset(predicate_, context_);
}

// Nothing if a value has vanished.
std::optional<uint64_t> HeapKeys::hash_values(Datum* values) {
  MemoryContext outer = MemoryContextSwitchTo(context_->ecxt_per_tuple_memory);
  bool whole = true;
  for (int at = 0; at < key_.count && whole; ++at) {
    const auto* pointer = reinterpret_cast<const varlena*>(values[at]);
    if (key_.types[at] < KeyType::kText || !VARATT_IS_EXTERNAL_ONDISK(pointer)) continue;
    const varlena* fetched = fetch_external(heap_, pointer);
    values[at] = PointerGetDatum(fetched);
    whole = fetched != nullptr;
  }
  const auto hash = whole ? std::optional(key_.hash(values)) : std::nullopt;
  MemoryContextSwitchTo(outer);
  if (!context_->ecxt_per_tuple_memory->isReset) ResetExprContext(context_);
  return hash;
}

size_t HeapKeys::read(BlockNumber block, filter::Entry* entries) {
  Version versions[kMaxPerBlock];
  OffsetNumber roots[kMaxPerBlock];
  bool have_roots = false;
  size_t count = 0;
  for (const auto [offset, live] : std::span(versions, copy_block(block, versions))) {
    HeapTupleData tuple = tuple_at(heap_, copy_.data, block, offset);
    Datum values[kMaxColumns];
    if (!read_key(&tuple, RelationGetDescr(heap_), std::span(columns_).first(key_.count), values)) {
      continue;
    }
    // The predicate may fail on a row that was deleted for that very reason.
    if ((live || harmless_) && is_outside_predicate(&tuple)) continue;
    const std::optional<uint64_t> hash = hash_values(values);
    if (!hash) continue;
    entries[count].hash = *hash;

    // VACUUM reports a HOT chain by its root; the other members' slots are recycled unreported.
    OffsetNumber root = offset;
    if (HeapTupleIsHeapOnly(&tuple)) {
      if (!have_roots) heap_get_root_tuples(copy_.data, roots);
      have_roots = true;
      root = roots[offset - 1];
    }
    entries[count++].row = OffsetNumberIsValid(root) ? row_at(block, root) : filter::kNoRow;
  }
  return count;
}

}  // namespace hellpk::pg::prefilter

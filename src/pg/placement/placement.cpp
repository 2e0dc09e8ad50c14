#include <algorithm>
#include <array>

#include "pg/placement/placement.h"

#include "pg/base/compat.h"
#include "pg/placement/neighbours.h"

extern "C" {
#include <access/heaptoast.h>
#include <commands/copy.h>
#include <storage/freespace.h>
#include <storage/smgr.h>
}

namespace hellpk::pg {
namespace {

// How far to look for a page with room, in pages' worth of keys on each side. Looking further
// leaves fewer pages part-filled, and spreads a small parent over more of them.
constexpr double kReach = 0.55;

// The free space map counts in steps of this many bytes.
constexpr size_t kMapStep = BLCKSZ / 256;

// The page that each parent's last row went to, so that most rows need no index descent.
struct Memo {
  uint32 tag;
  BlockNumber block;
};

Memo& memo_for(Relation table, const Key& key) {
  constexpr int kSlotBits = 17;
  static std::array<Memo, 1 << kSlotBits> memos;
  const uint64 hash = (key.prefix() + (uint64{file_number_of(table)} << 24)) * 0x9e3779b97f4a7c15;
  Memo& memo = memos[hash >> (64 - kSlotBits)];
  const uint32 tag = static_cast<uint32>(hash >> 15) | 1;
  if (memo.tag != tag) memo = {tag, InvalidBlockNumber};
  return memo;
}

}  // namespace

Placer::Placer(Relation table, Oid key_index, size_t reserved_space)
    : table_(table),
      key_index_(key_index),
      reserved_(reserved_space),
      worth_reuse_(reserved_ + (BLCKSZ - reserved_) / 4) {}

bool Placer::works() const {
  // COPY keeps its own current page. Its error context is the only sign that it is the caller.
  const bool copying =
      error_context_stack != nullptr && error_context_stack->callback == CopyFromErrorCallback;
  return !copying && OidIsValid(key_index_) && table_->rd_tableam == GetHeapamTableAmRoutine();
}

void Placer::aim(const Key& key, size_t row_size) {
  // A longer row will be shortened by TOAST, to about the size of the others.
  row_size = row_size > TOAST_TUPLE_THRESHOLD ? 0 : MAXALIGN(row_size);
  Memo& memo = memo_for(table_, key);
  if (!exists(memo.block) || !has_room(inspect(memo.block), row_size)) {
    const BlockNumber near = page_of_neighbour(key, row_size);
    memo.block = near != InvalidBlockNumber ? near : unclaimed_page();
  }
  RelationSetTargetBlock(table_, memo.block);
}

// A remembered block may have been truncated away before this statement began.
bool Placer::exists(BlockNumber block) {
  if (block == InvalidBlockNumber) return false;
  if (block >= known_blocks_) known_blocks_ = RelationGetNumberOfBlocks(table_);
  return block < known_blocks_;
}

Placer::PageState Placer::inspect(BlockNumber block) const {
  PageState state{MaxHeapTupleSize, 0, 0, true};
  const Buffer buffer = ReadBuffer(table_, block);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  const size_t used = PageIsNew(page) ? 0 : BLCKSZ - reinterpret_cast<PageHeader>(page)->pd_upper;
  if (used > 0) {
    const size_t rows = PageGetMaxOffsetNumber(page);
    state = {PageGetHeapFreeSpace(page), rows, used / rows, PageHasFreeLinePointers(page) != 0};
  }
  UnlockReleaseBuffer(buffer);
  return state;
}

// The mean covers what the row gains after the trigger, such as generated columns.
bool Placer::has_room(const PageState& page, size_t row_size) const {
  return page.rows == 0 || page.free_space >= reserved_ + std::max(row_size, page.mean_row_size);
}

// Never as worth reuse: that would offer a page that belongs to one key range to all others.
void Placer::record(BlockNumber block, size_t free_space) const {
  RecordPageWithFreeSpace(table_, block, std::min(free_space, worth_reuse_ - kMapStep));
}

BlockNumber Placer::page_of_neighbour(const Key& key, size_t row_size) {
  Neighbours neighbours(table_, key_index_, key);
  const BlockNumber nearest = neighbours.nearest();
  if (!exists(nearest)) return InvalidBlockNumber;
  const PageState nearest_page = inspect(nearest);
  if (has_room(nearest_page, row_size)) return nearest;

  const size_t typical_size = std::max<size_t>(nearest_page.mean_row_size, MinHeapTupleSize);
  const size_t rows_per_page = (BLCKSZ - reserved_) / (typical_size + sizeof(ItemIdData));
  const size_t wanted = std::min(reserved_ + std::max(row_size, typical_size), worth_reuse_);
  for (const BlockNumber block : neighbours.within(1 + rows_per_page * kReach)) {
    // The map spares reading the many pages that are known to be full.
    if (GetRecordedFreeSpace(table_, block) + 2 * kMapStep <= wanted || !exists(block)) continue;
    const PageState page = inspect(block);
    if (has_room(page, row_size)) return block;
    record(block, has_room(page, 0) ? page.free_space : 0);
  }
  return InvalidBlockNumber;
}

BlockNumber Placer::unclaimed_page() {
  // VACUUM offers other ranges' open pages too. Each one met is withdrawn, so the search moves on.
  constexpr int kMostOffers = 32;
  for (int offer = 0; offer < kMostOffers; ++offer) {
    const BlockNumber block = GetPageWithFreeSpace(table_, worth_reuse_);
    if (!exists(block)) break;
    const PageState page = inspect(block);
    // It stays on offer, since this row may yet be refused and VACUUM would not come back to it.
    if (page.was_vacated && page.free_space >= worth_reuse_) return block;
    record(block, page.free_space);
  }

  // The page added last stays empty if its row was then refused.
  known_blocks_ = RelationGetNumberOfBlocks(table_);
  if (known_blocks_ > 0 && inspect(known_blocks_ - 1).rows == 0) return known_blocks_ - 1;
  const BlockNumber block = extend_by_one_page(table_);
  known_blocks_ = block + 1;
  record(block, BLCKSZ);
  return block;
}

}  // namespace hellpk::pg

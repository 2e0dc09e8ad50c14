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

Memo& memo_for(Relation table, const Position& position) {
  constexpr int kSlotBits = 17;
  static std::array<Memo, 1 << kSlotBits> memos;
  const uint64 hash =
      (position.parent + (uint64{file_number_of(table)} << 24)) * 0x9e3779b97f4a7c15;
  Memo& memo = memos[hash >> (64 - kSlotBits)];
  const uint32 tag = static_cast<uint32>(hash >> 15) | 1;
  if (memo.tag != tag) memo = {tag, InvalidBlockNumber};
  return memo;
}

}  // namespace

Placer::Placer(Relation table, Oid index, size_t reserved_space)
    : table_(table),
      index_(index),
      reserved_(reserved_space),
      reusable_from_(reserved_ + (BLCKSZ - reserved_) / 4) {
  Assert(reserved_ < BLCKSZ);
}

bool Placer::works() const {
  // COPY keeps its own current page, so a page added for it would stay empty. Its error context is
  // the only sign that it is the caller.
  const bool copying =
      error_context_stack != nullptr && error_context_stack->callback == CopyFromErrorCallback;
  return !copying && OidIsValid(index_) && table_->rd_tableam == GetHeapamTableAmRoutine();
}

void Placer::aim(const Position& position, size_t row_size) {
  // A longer row will be shortened by TOAST, to about the size of the others.
  row_size = row_size > TOAST_TUPLE_THRESHOLD ? 0 : MAXALIGN(row_size);
  Memo& memo = memo_for(table_, position);
  if (!exists(memo.block) || !has_room(inspect(memo.block), row_size)) {
    const BlockNumber near = page_of_neighbour(position, row_size);
    memo.block = near != InvalidBlockNumber ? near : unclaimed_page();
  }
  // The heap checks the page for room again, but takes on trust that it exists.
  Assert(memo.block < known_blocks_);
  RelationSetTargetBlock(table_, memo.block);
}

// The memo, the index and the map all outlive a truncation, so any block they name may be gone.
// The statement's lock keeps a block that exists now from going.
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

// A row can still grow after the trigger, as by generated columns, so it counts as at least
// average.
bool Placer::has_room(const PageState& page, size_t row_size) const {
  return page.rows == 0 || page.free_space >= reserved_ + std::max(row_size, page.mean_row_size);
}

// Any key range may claim a page that the free space map shows with `reusable_from_` bytes. This
// page belongs to one range already, so the map is told less than that.
void Placer::record(BlockNumber block, size_t free_space) const {
  RecordPageWithFreeSpace(table_, block, std::min(free_space, reusable_from_ - kMapStep));
}

BlockNumber Placer::page_of_neighbour(const Position& position, size_t row_size) {
  Neighbours neighbours(table_, index_, position);
  const BlockNumber nearest = neighbours.nearest();
  if (!exists(nearest)) return InvalidBlockNumber;
  const PageState nearest_page = inspect(nearest);
  if (has_room(nearest_page, row_size)) return nearest;

  const size_t typical_size = std::max<size_t>(nearest_page.mean_row_size, MinHeapTupleSize);
  const size_t rows_per_page = (BLCKSZ - reserved_) / (typical_size + sizeof(ItemIdData));
  const size_t wanted = std::min(reserved_ + std::max(row_size, typical_size), reusable_from_);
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
    const BlockNumber block = GetPageWithFreeSpace(table_, reusable_from_);
    if (!exists(block)) break;
    const PageState page = inspect(block);
    // It stays on offer, since this row may yet be refused and VACUUM would not come back to it.
    if (page.has_gaps && page.free_space >= reusable_from_) return block;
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

#include <algorithm>

#include "pg/placement/pages.h"

#include "pg/base/compat.h"

extern "C" {
#include <access/heaptoast.h>
#include <storage/freespace.h>
}

namespace hellpk::pg {
namespace {

// The free space map counts in steps of this many bytes.
constexpr size_t kMapStep = BLCKSZ / 256;

}  // namespace

HeapPages::HeapPages(Relation table, size_t reserved_space)
    : table_(table),
      reserved_(reserved_space),
      reusable_from_(reserved_ + (BLCKSZ - reserved_) / 4) {
  Assert(reserved_ < MaxHeapTupleSize);
}

// A longer row will be shortened by TOAST, to about the size of the others.
void HeapPages::expect_row(size_t size) {
  row_size_ = size > TOAST_TUPLE_THRESHOLD ? 0 : MAXALIGN(size);
}

// The memo, the index and the map all outlive a truncation, so any block they name may be gone.
// The statement's lock keeps a block that exists now from going.
bool HeapPages::exists(BlockNumber block) {
  if (block == InvalidBlockNumber) return false;
  if (block >= known_blocks_) known_blocks_ = RelationGetNumberOfBlocks(table_);
  return block < known_blocks_;
}

HeapPages::State HeapPages::inspect(BlockNumber block) {
  Assert(block < known_blocks_);
  State state{MaxHeapTupleSize, 0, true};
  const Buffer buffer = ReadBuffer(table_, block);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  const uint32 used = PageIsNew(page) ? 0 : BLCKSZ - reinterpret_cast<PageHeader>(page)->pd_upper;
  if (used > 0) {
    const uint32 rows = std::max<uint32>(1, PageGetMaxOffsetNumber(page));
    state = {PageGetHeapFreeSpace(page), rows, PageHasFreeLinePointers(page) != 0};
    mean_row_size_ = used / rows;
  }
  UnlockReleaseBuffer(buffer);
  return state;
}

// A row can still grow after the trigger, as by generated columns, so it counts as at least
// average.
size_t HeapPages::room_in(const State& page, size_t row_size) const {
  if (page.rows == 0) return rows_per_page();
  const size_t size = std::max(row_size, mean_row_size_);
  if (page.free_space < reserved_ + size) return 0;
  return 1 + (page.free_space - reserved_ - size) / (size + sizeof(ItemIdData));
}

size_t HeapPages::rows_per_page() const {
  const size_t size = std::max(mean_row_size_ > 0 ? mean_row_size_ : row_size_, MinHeapTupleSize);
  return std::max<size_t>(1, (MaxHeapTupleSize - reserved_) / (size + sizeof(ItemIdData)));
}

// Any parent may claim a page that the free space map shows with `reusable_from_` bytes. This page
// is in use by some already, so the map is told less than that.
void HeapPages::record(BlockNumber block, size_t free_space) const {
  RecordPageWithFreeSpace(table_, block, std::min(free_space, reusable_from_ - kMapStep));
}

size_t HeapPages::room_on(BlockNumber block) {
  if (!exists(block)) return 0;
  const State page = inspect(block);
  const size_t room = room_in(page, row_size_);
  if (room == 0) record(block, room_in(page, 0) > 0 ? page.free_space : 0);
  return room;
}

bool HeapPages::may_be_open(BlockNumber block) const {
  const size_t wanted = std::min(reserved_ + std::max(row_size_, mean_row_size_), reusable_from_);
  return GetRecordedFreeSpace(table_, block) + 2 * kMapStep > wanted;
}

BlockNumber HeapPages::find_vacated() {
  // VACUUM offers other parents' open pages too. Each one met is withdrawn, so the search moves on.
  constexpr int kMostOffers = 32;
  for (int offer = 0; offer < kMostOffers; ++offer) {
    const BlockNumber block = GetPageWithFreeSpace(table_, reusable_from_);
    if (!exists(block)) break;
    const State page = inspect(block);
    // It stays on offer, since this row may yet be refused and VACUUM would not come back to it.
    if (page.has_gaps && page.free_space >= reusable_from_) return block;
    record(block, page.free_space);
  }
  return InvalidBlockNumber;
}

BlockNumber HeapPages::find_empty() {
  // The page added last stays empty if its row was then refused.
  known_blocks_ = RelationGetNumberOfBlocks(table_);
  if (known_blocks_ > 0 && inspect(known_blocks_ - 1).rows == 0) return known_blocks_ - 1;
  const BlockNumber block = extend_by_one_page(table_);
  known_blocks_ = block + 1;
  record(block, BLCKSZ);
  return block;
}

}  // namespace hellpk::pg

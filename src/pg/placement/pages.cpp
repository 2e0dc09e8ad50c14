#include <algorithm>
#include <span>
#include <utility>

#include "pg/placement/pages.h"

#include "pg/base/compat.h"

extern "C" {
#include <access/heaptoast.h>
#include <storage/buf_internals.h>
#include <storage/freespace.h>
}

namespace hellpk::pg {
namespace {

// The free space map counts in steps of this many bytes.
constexpr size_t kMapStep = BLCKSZ / 256;

const PageHeaderData& header_of(Page page) { return *reinterpret_cast<PageHeader>(page); }

size_t bytes_of_rows(Page page) { return PageIsNew(page) ? 0 : BLCKSZ - header_of(page).pd_upper; }

// Deletes and updates leave line pointers that stand for no row.
size_t count_rows(Page page) {
  const std::span items(&header_of(page).pd_linp[0], PageGetMaxOffsetNumber(page));
  return std::ranges::count_if(items, [](ItemIdData item) { return ItemIdHasStorage(&item); });
}

// VACUUM drops unused line pointers from the end of their array. But a page starts as zeros, and a
// removed row's bytes stay in its free space.
bool has_lost_rows(Page page) {
  const PageHeaderData& header = header_of(page);
  return PageHasFreeLinePointers(page) ||
         std::any_of(page + header.pd_lower, page + header.pd_upper,
                     [](char byte) { return byte != 0; });
}

void prefetch_shared_buffer(Buffer buffer) {
  __builtin_prefetch(GetBufferDescriptor(buffer - 1), 1);
  __builtin_prefetch(BufferGetBlock(buffer));
}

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

template <typename Look>
auto HeapPages::read(BlockNumber block, const Look& look) const {
  Assert(block < known_blocks_);
  const Buffer buffer = ReadBuffer(table_, block);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  const auto seen = look(BufferGetPage(buffer), buffer);
  UnlockReleaseBuffer(buffer);
  return seen;
}

// A row can still grow after the trigger, as by generated columns, so it counts as at least
// average.
size_t HeapPages::room_in(const State& page, size_t row_size) const {
  if (page.mean_row_size == 0) return rows_per_page();
  const size_t size = std::max(row_size, page.mean_row_size);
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

size_t HeapPages::room_or_record(BlockNumber block, const State& page) const {
  const size_t room = room_in(page, row_size_);
  if (room == 0) record(block, room_in(page, 0) > 0 ? page.free_space : 0);
  return room;
}

// Rows go to many pages in turn, so the buffer's entry in the table, its descriptor, the page's
// header and the row's place are each a miss of the CPU's cache. Prefetching overlaps them.
bool HeapPages::has_room(Recent& recent) {
  if (recent.buffer > 0) prefetch_shared_buffer(recent.buffer);
  if (!exists(recent.block)) return false;
  const State state = read(recent.block, [&](Page page, Buffer buffer) {
    recent.buffer = buffer;
    const size_t used = bytes_of_rows(page);
    if (used == 0) return State{};
    const PageHeaderData& header = header_of(page);
    __builtin_prefetch(page + header.pd_lower, 1);
    for (size_t back = 1; back < row_size_ + 64 && back <= header.pd_upper; back += 64)
      __builtin_prefetch(page + header.pd_upper - back, 1);
    return State{PageGetHeapFreeSpace(page),
                 used / std::max<size_t>(1, PageGetMaxOffsetNumber(page))};
  });
  return room_or_record(recent.block, state) > 0;
}

size_t HeapPages::room_on(BlockNumber block) {
  if (!exists(block)) return 0;
  const State state = read(block, [](Page page, Buffer) {
    const size_t rows = count_rows(page);
    return rows > 0 ? State{PageGetHeapFreeSpace(page), bytes_of_rows(page) / rows} : State{};
  });
  if (state.mean_row_size > 0) mean_row_size_ = state.mean_row_size;
  return room_or_record(block, state);
}

size_t HeapPages::most_room_on(BlockNumber block) const {
  const size_t most_free = GetRecordedFreeSpace(table_, block) + kMapStep - 1;
  // That is all that record() admits to, however much there is.
  if (most_free / kMapStep == reusable_from_ / kMapStep - 1) return rows_per_page();
  return room_in({most_free, std::max({mean_row_size_, row_size_, MinHeapTupleSize})}, 0);
}

BlockNumber HeapPages::find_vacated() {
  // VACUUM offers other parents' open pages too. Each one met is withdrawn, so the search moves on.
  // That takes a read, so one row withdraws only a few.
  constexpr int kMostOffers = 8;
  for (int offer = 0; offer < kMostOffers; ++offer) {
    const BlockNumber block = GetPageWithFreeSpace(table_, reusable_from_);
    if (!exists(block)) break;
    const auto [free_space, is_vacated] = read(block, [](Page page, Buffer) {
      return bytes_of_rows(page) == 0 ? std::pair(MaxHeapTupleSize, true)
                                      : std::pair(PageGetHeapFreeSpace(page), has_lost_rows(page));
    });
    // It stays on offer, since this row may yet be refused and VACUUM would not come back to it.
    if (is_vacated && free_space >= reusable_from_) return block;
    record(block, free_space);
  }
  return InvalidBlockNumber;
}

BlockNumber HeapPages::find_empty() {
  // The page added last stays empty if its row was then refused.
  known_blocks_ = RelationGetNumberOfBlocks(table_);
  const auto is_empty = [](Page page, Buffer) { return bytes_of_rows(page) == 0; };
  if (known_blocks_ > 0 && read(known_blocks_ - 1, is_empty)) return known_blocks_ - 1;
  const BlockNumber block = extend_by_one_page(table_);
  known_blocks_ = block + 1;
  record(block, BLCKSZ);
  return block;
}

}  // namespace hellpk::pg

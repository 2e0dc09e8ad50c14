#include <algorithm>

#include "pg/placement/neighbours.h"

#include "pg/base/compat.h"

extern "C" {
#include <access/genam.h>
}

namespace hellpk::pg {
namespace {

IndexTuple entry_at(Page leaf, int offset) {
  return reinterpret_cast<IndexTuple>(PageGetItem(leaf, PageGetItemId(leaf, offset)));
}

// A deduplicated entry lists several rows, of which the last is likeliest to have room beside it.
BlockNumber heap_page_at(Page leaf, int offset) {
  return ItemPointerGetBlockNumber(BTreeTupleGetMaxHeapTID(entry_at(leaf, offset)));
}

bool is_sibling_at(Relation index, Page leaf, int offset, const Position& position) {
  bool is_null = false;
  const Datum other = index_getattr(entry_at(leaf, offset), 1, RelationGetDescr(index), &is_null);
  return !is_null && position.parent_of(other) == position.parent;
}

// The first entry that does not sort before the key, or one past the last.
int lower_bound(Relation index, Page leaf, BTScanInsert key) {
  int low = P_FIRSTDATAKEY(BTPageGetOpaque(leaf));
  int high = PageGetMaxOffsetNumber(leaf) + 1;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (_bt_compare(index, key, leaf, middle) > 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Fills `pages` from entry `offset` of leaf `block` onwards by `step`, going on to the next leaf
// if need be. Returns how many it found.
size_t walk(Relation index, BlockNumber block, int offset, int step, std::span<BlockNumber> pages) {
  constexpr int kMostLeaves = 3;
  Assert(step == 1 || step == -1);
  size_t found = 0;
  for (int leaves = 0; leaves < kMostLeaves && block != P_NONE && found < pages.size(); ++leaves) {
    const Buffer buffer = ReadBuffer(index, block);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    block = P_NONE;
    // No lock was held on the way here, so the page may have been deleted since.
    if (!PageIsNew(page) && P_ISLEAF(BTPageGetOpaque(page)) && !P_IGNORE(BTPageGetOpaque(page))) {
      const BTPageOpaqueData* links = BTPageGetOpaque(page);
      const int first = P_FIRSTDATAKEY(links);
      const int last = PageGetMaxOffsetNumber(page);
      offset = step > 0 ? std::max(offset, first) : std::min(offset, last);
      for (; offset >= first && offset <= last && found < pages.size(); offset += step) {
        pages[found++] = heap_page_at(page, offset);
      }
      block = step > 0 ? links->btpo_next : links->btpo_prev;
      offset = step > 0 ? FirstOffsetNumber : MaxOffsetNumber;
    }
    UnlockReleaseBuffer(buffer);
  }
  return found;
}

}  // namespace

Neighbours::Neighbours(Relation table, Oid index_id, const Position& position) : index_(index_id) {
  // The lock that the insert itself takes, kept to the end of the transaction as that one is.
  Relation index = index_open(index_id, RowExclusiveLock);
  BTScanInsert search = _bt_mkscankey(index, nullptr);
  Assert(std::ssize(position.values) <= IndexRelationGetNumberOfKeyAttributes(index));
  // Made for no tuple, the search key has no columns in use, and each is marked NULL.
  for (const NullableDatum& value : position.values) {
    ScanKeyData& column = search->scankeys[search->keysz++];
    if (!value.isnull) column.sk_flags &= ~SK_ISNULL;
    column.sk_argument = value.value;
  }

  const Buffer buffer = find_btree_leaf(index, table, search);
  if (BufferIsValid(buffer)) {
    Page leaf = BufferGetPage(buffer);
    leaf_ = BufferGetBlockNumber(buffer);
    successor_ = lower_bound(index, leaf, search);
    const bool has_before = successor_ > P_FIRSTDATAKEY(BTPageGetOpaque(leaf));
    const bool has_after = successor_ <= PageGetMaxOffsetNumber(leaf);
    if (has_after && (!has_before || (is_sibling_at(index, leaf, successor_, position) &&
                                      !is_sibling_at(index, leaf, successor_ - 1, position)))) {
      nearest_ = heap_page_at(leaf, successor_);
    } else if (has_before) {
      nearest_ = heap_page_at(leaf, successor_ - 1);
    }
    _bt_relbuf(index, buffer);
  }
  pfree(search);
  index_close(index, NoLock);
}

std::span<const BlockNumber> Neighbours::within(size_t reach) {
  reach = std::min(reach, kMostReach);
  std::array<BlockNumber, kMostReach> before;
  std::array<BlockNumber, kMostReach> after;
  Relation index = index_open(index_, NoLock);
  const size_t before_count = walk(index, leaf_, successor_ - 1, -1, {before.data(), reach});
  const size_t after_count = walk(index, leaf_, successor_, 1, {after.data(), reach});
  index_close(index, NoLock);

  BlockNumber* end = pages_.data();
  const auto add = [&](BlockNumber page) {
    if (std::find(pages_.data(), end, page) == end) *end++ = page;
  };
  for (size_t distance = 0; distance < reach; ++distance) {
    if (distance < before_count) add(before[distance]);
    if (distance < after_count) add(after[distance]);
  }
  return {pages_.data(), end};
}

}  // namespace hellpk::pg

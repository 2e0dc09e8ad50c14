#include <algorithm>
#include <string_view>

#include "pg/placement/neighbours.h"

#include "pg/base/compat.h"

extern "C" {
#include <miscadmin.h>
}

namespace hellpk::pg {
namespace {

IndexTuple entry_at(Page leaf, int offset) {
  return reinterpret_cast<IndexTuple>(PageGetItem(leaf, PageGetItemId(leaf, offset)));
}

// A deduplicated entry lists several rows.
std::span<const ItemPointerData> rows_of(IndexTuple entry) {
  if (!BTreeTupleIsPosting(entry)) return {&entry->t_tid, 1};
  return {BTreeTupleGetPosting(entry), BTreeTupleGetNPosting(entry)};
}

// Far cheaper than hashing both, and true for most siblings in an index on the parent alone.
bool have_same_bytes(IndexTuple a, IndexTuple b) {
  const auto key_of = [](IndexTuple entry) {
    const size_t end =
        BTreeTupleIsPosting(entry) ? BTreeTupleGetPostingOffset(entry) : IndexTupleSize(entry);
    return std::string_view(reinterpret_cast<const char*>(entry), end)
        .substr(sizeof(IndexTupleData));
  };
  return IndexTupleHasNulls(a) == IndexTupleHasNulls(b) && key_of(a) == key_of(b);
}

BlockNumber page_of(const ItemPointerData& row) { return ItemPointerGetBlockNumberNoCheck(&row); }

BTScanInsert search_key(Relation index, Values position, ItemPointer address) {
  const int key_columns = IndexRelationGetNumberOfKeyAttributes(index);
  Assert(std::ssize(position) <= key_columns);
  // Made for no tuple, the search key has no columns in use, and each is marked NULL.
  BTScanInsert search = _bt_mkscankey(index, nullptr);
  _bt_metaversion(index, &search->heapkeyspace, &search->allequalimage);
  for (const NullableDatum& value : position) {
    ScanKeyData& column = search->scankeys[search->keysz++];
    if (!value.isnull) column.sk_flags &= ~SK_ISNULL;
    column.sk_argument = value.value;
  }
  // The address breaks ties only after every column, and not in an index from before PostgreSQL 12.
  if (search->heapkeyspace && search->keysz == key_columns) search->scantid = address;
  search->nextkey = search->scantid == nullptr;
  return search;
}

// The first entry that sorts after the key, or one past the last.
int upper_bound(Relation index, Page leaf, BTScanInsert key) {
  int low = P_FIRSTDATAKEY(BTPageGetOpaque(leaf));
  int high = PageGetMaxOffsetNumber(leaf) + 1;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (_bt_compare(index, key, leaf, middle) >= 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

Neighbours::Neighbours(Relation table, Relation index, const ParentHash& parent_of, Values position,
                       BlockNumber page)
    : index_(index), parent_of_(parent_of) {
  ItemPointerData address;
  ItemPointerSet(&address, page, FirstOffsetNumber);
  BTScanInsert search =
      search_key(index, position, page != InvalidBlockNumber ? &address : nullptr);
  const Buffer buffer = find_btree_leaf(index, table, search);
  if (BufferIsValid(buffer)) {
    Page leaf = BufferGetPage(buffer);
    leaf_ = BufferGetBlockNumber(buffer);
    successor_ = upper_bound(index, leaf, search);
    const int last = PageGetMaxOffsetNumber(leaf);
    for (const int offset : {successor_ - 1, +successor_}) {
      if (offset < P_FIRSTDATAKEY(BTPageGetOpaque(leaf)) || offset > last ||
          parent_of(entry_at(leaf, offset), index) != parent_of(position)) {
        continue;
      }
      // Of an entry's rows, the last is on the newest page, which is the likeliest to have room.
      sibling_page_ = page_of(rows_of(entry_at(leaf, offset)).back());
      break;
    }
    _bt_relbuf(index, buffer);
  }
  pfree(search);
}

template <bool kParents>
void Neighbours::walk_leaves(ScanDirection direction, Visit visit) const {
  Assert(!ScanDirectionIsNoMovement(direction));
  const bool forward = ScanDirectionIsForward(direction);
  int offset = forward ? successor_ : successor_ - 1;
  PGAlignedBlock copy;
  Page leaf = copy.data;
  for (BlockNumber block = leaf_; block != InvalidBlockNumber && block != P_NONE;) {
    CHECK_FOR_INTERRUPTS();
    const Buffer buffer = ReadBuffer(index_, block);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    memcpy(leaf, BufferGetPage(buffer), BLCKSZ);
    UnlockReleaseBuffer(buffer);
    // No lock was held on the way here, so the page may have been deleted since.
    if (PageIsNew(leaf) || !P_ISLEAF(BTPageGetOpaque(leaf)) || P_ISDELETED(BTPageGetOpaque(leaf))) {
      return;
    }

    const BTPageOpaqueData* links = BTPageGetOpaque(leaf);
    const int first = P_FIRSTDATAKEY(links);
    const int last = PageGetMaxOffsetNumber(leaf);
    // Siblings are adjacent, so once the parent is that of the leaf's far end, it stays so.
    const uint64 far_parent =
        kParents && first <= last ? parent_of_(entry_at(leaf, forward ? last : first), index_) : 0;
    uint64 parent = ~far_parent;
    IndexTuple previous = nullptr;
    Run run{};
    for (offset = forward ? std::max(offset, first) : std::min(offset, last);
         offset >= first && offset <= last; offset += direction) {
      IndexTuple entry = entry_at(leaf, offset);
      if (kParents && parent != far_parent &&
          (previous == nullptr || !have_same_bytes(previous, entry))) {
        parent = parent_of_(entry, index_);
      }
      previous = entry;
      const auto rows = rows_of(entry);
      for (size_t i = 0; i < rows.size(); ++i) {
        const BlockNumber page = page_of(rows[forward ? i : rows.size() - 1 - i]);
        if (page != run.page || parent != run.parent) {
          if (run.rows > 0 && !visit(run)) return;
          run = {parent, page, 0};
        }
        ++run.rows;
      }
    }
    if (run.rows > 0 && !visit(run)) return;
    block = forward ? links->btpo_next : links->btpo_prev;
    offset = forward ? FirstOffsetNumber : MaxOffsetNumber;
  }
}

void Neighbours::walk(ScanDirection direction, Visit visit) const {
  walk_leaves<true>(direction, visit);
}

void Neighbours::walk_pages(ScanDirection direction, Visit visit) const {
  walk_leaves<false>(direction, visit);
}

}  // namespace hellpk::pg

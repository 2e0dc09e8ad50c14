#include <algorithm>
#include <array>
#include <utility>

#include "pg/attach/scatter.h"

#include "pg/base/compat.h"

namespace hellpk::pg {
namespace {

struct Tally {
  double entries = 0;
  double heap_pages = 0;
};

void count_leaf(Page leaf, Tally& tally) {
  // Two pages that share a slot may be counted again, which is close enough.
  std::array<BlockNumber, 512> seen;
  seen.fill(InvalidBlockNumber);
  const int last = PageGetMaxOffsetNumber(leaf);
  for (int offset = P_FIRSTDATAKEY(BTPageGetOpaque(leaf)); offset <= last; ++offset) {
    auto* entry = reinterpret_cast<IndexTuple>(PageGetItem(leaf, PageGetItemId(leaf, offset)));
    const BlockNumber page = ItemPointerGetBlockNumber(BTreeTupleGetMaxHeapTID(entry));
    tally.entries += 1;
    if (std::exchange(seen[page % seen.size()], page) != page) tally.heap_pages += 1;
  }
}

// From evenly spaced leaves; the heap is not read.
double heap_pages_per_entry(Relation index) {
  constexpr BlockNumber kMostLeaves = 16;
  constexpr BlockNumber kLeastStep = 8;
  const BlockNumber blocks = RelationGetNumberOfBlocks(index);
  const BlockNumber step = std::max(kLeastStep, blocks / kMostLeaves);
  Tally tally;
  for (uint64 block = BTREE_METAPAGE + 1; block < blocks; block += step) {
    const Buffer buffer = ReadBuffer(index, block);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    if (!PageIsNew(page) && P_ISLEAF(BTPageGetOpaque(page)) && !P_IGNORE(BTPageGetOpaque(page)))
      count_leaf(page, tally);
    UnlockReleaseBuffer(buffer);
  }
  return tally.entries > 0 ? tally.heap_pages / tally.entries : 0;
}

// A figure stands until the index is rebuilt, as it is by any repack, or grows.
double cached_pages_per_entry(const IndexOptInfo* info) {
  struct Sample {
    Oid file;
    BlockNumber index_pages;
    double figure;
  };
  static std::array<Sample, 1021> samples;
  Relation index = index_open(info->indexoid, NoLock);
  Sample& sample = samples[info->indexoid % samples.size()];
  if (sample.file != file_number_of(index) || sample.index_pages != info->pages)
    sample = {file_number_of(index), info->pages, heap_pages_per_entry(index)};
  index_close(index, NoLock);
  return sample.figure;
}

}  // namespace

double scatter_of(const IndexOptInfo* index) {
  // Placement needs a real index, so behind an index adviser's the rows lie anywhere.
  if (index->hypothetical) return 1;
  const double packed = index->rel->pages / std::max(1.0, index->rel->tuples);
  if (packed >= 1) return 0;
  return std::clamp((cached_pages_per_entry(index) - packed) / (1 - packed), 0.0, 1.0);
}

}  // namespace hellpk::pg

#include "pg/prefilter/index/loader.h"

#include <algorithm>
#include <optional>

#include "pg/base/compat.h"
#include "pg/prefilter/index/block_sample.h"
#include "pg/prefilter/index/heap_keys.h"
#include "pg/prefilter/index/writer.h"

extern "C" {
#include <miscadmin.h>
}

namespace hellpk::pg::prefilter {
namespace {

using filter::Directory;
using filter::Entry;

// A step ends at whichever comes first. A cancel or a crash loses at most one.
constexpr size_t kStepEntries = 1 << 20;
constexpr int64_t kStepBlocks = 16384;

constexpr BlockNumber kSampledBlocks = 256;
// Keeps a steadily growing table from being read again by every VACUUM.
constexpr double kRebuildHeadroom = 1.5;

struct RowEstimate {
  double all;
  double indexed;
};

// From the heap itself: a table that was just loaded has no statistics, and none cover a predicate.
RowEstimate estimate_rows(const File& file, Relation heap) {
  const BlockSample sample(heap, kSampledBlocks);
  HeapKeys keys(heap, file.index, file.strategy);
  Entry entries[HeapKeys::kMaxPerBlock];
  size_t indexed = 0;
  for (BlockNumber number = 0; number < sample.size(); ++number) {
    pause_point();
    indexed += keys.read(sample[number], entries);
  }
  keys.close();
  return {keys.live_rows() * sample.weight(), static_cast<double>(indexed) * sample.weight()};
}

// If enough of the filter's keys may belong to removed rows to repay reading the heap, returns
// about how many it should have. Each case needs a share of the rows to have died since the last
// load, so a rebuild that does not help is not soon repeated.
std::optional<double> keys_if_stale(const File& file, Relation heap, const Directory& directory,
                                    const Survey& live, double erased) {
  const auto keys = static_cast<double>(live.keys);
  const auto unerased = static_cast<double>(directory.unerased_rows);
  if (directory.kind().forgets()) {
    // Only pinned entries outlive their rows.
    const bool clogged = static_cast<double>(live.pinned) > 8 + erased / 200 &&
                         unerased > keys / 32 && unerased > estimate_rows(file, heap).all / 32;
    return clogged ? std::optional(keys + erased) : std::nullopt;
  }
  if (unerased < keys / 4) return std::nullopt;
  const RowEstimate rows = estimate_rows(file, heap);
  if (keys > 1.5 * rows.indexed + 100) return rows.indexed;
  // Where rows share keys, the counts cannot show how many keys have lost their last row.
  const bool turned_over = keys < 0.9 * rows.indexed && unerased > rows.all / 2;
  return turned_over ? std::optional(keys) : std::nullopt;
}

// Repeated keys can crowd a cuckoo filter into a second layer early. A merge would only do the
// same.
bool is_outgrown(const filter::Generation& generation, double keys) {
  return generation.layer_count > 1 &&
         keys > 0.96 * static_cast<double>(generation.layers[0].shape.total_capacity());
}

// Returns whether it was the last.
bool load_step(const File& file, Relation heap, int64_t& budget, std::span<Entry> entries) {
  const Directory directory = read_directory(file);
  // Counted only after the generation was published: writers add every row beyond.
  BlockNumber end = RelationGetNumberOfBlocks(heap);
  if (directory.blocks_to_load != 0) end = std::min(end, directory.blocks_to_load);

  HeapKeys keys(heap, file.index, file.strategy);
  BlockNumber block = directory.loaded_blocks;
  const int64_t stop = std::min<int64_t>(end, block + std::min(budget, kStepBlocks));
  size_t count = 0;
  for (; block < stop && count + HeapKeys::kMaxPerBlock <= entries.size(); ++block, --budget) {
    pause_point();
    count += keys.read(block, &entries[count]);
  }
  keys.close();

  add_batch(file, entries.first(count));
  update_directory(file, [&](Directory& stored) {
    stored.loaded_blocks = block;
    stored.blocks_to_load = end;
    stored.next.horizon = std::max(stored.next.horizon, keys.horizon());
  });
  if (block >= end) switch_generations(file);
  return block >= end;
}

}  // namespace

void start_load_if_due(const File& file, Relation heap, const Survey& live, double erased) {
  const Directory directory = read_directory(file);
  if (directory.next.exists()) return;
  // Entries wait for VACUUM, so a table under steady churn needs room for its dead rows too.
  const double peak = static_cast<double>(live.keys) + erased;
  if (!directory.live.exists() || live.saturated_pages + live.damaged_pages > 0) {
    publish_generation(file, estimate_rows(file, heap).indexed * directory.kind().headroom);
  } else if (const auto keys = keys_if_stale(file, heap, directory, live, erased)) {
    publish_generation(file, *keys * kRebuildHeadroom);
  } else if (is_outgrown(directory.live, peak)) {
    publish_generation(file, peak * kRebuildHeadroom);
  }
}

bool advance_load(const File& file, Relation heap, int64_t& budget) {
  Assert(CheckRelationLockedByMe(heap, ShareUpdateExclusiveLock, true));
  if (!read_directory(file).next.exists()) return true;
  const size_t capacity =
      std::min(kStepEntries, static_cast<size_t>(maintenance_work_mem) * 1024 / sizeof(Entry));
  auto* entries = static_cast<Entry*>(palloc(capacity * sizeof(Entry)));
  bool complete;
  do {
    complete = load_step(file, heap, budget, {entries, capacity});
  } while (!complete && budget > 0);
  pfree(entries);
  return complete;
}

}  // namespace hellpk::pg::prefilter

#include "pg/prefilter/loader.h"

#include <algorithm>

#include "pg/prefilter/compat.h"
#include "pg/prefilter/heap_keys.h"
#include "pg/prefilter/writer.h"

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

// From the heap itself, since a table that was just loaded has no statistics.
double estimate_rows(const File& file, Relation heap) {
  const uint64_t blocks = RelationGetNumberOfBlocks(heap);
  const uint64_t samples = std::min<uint64_t>(blocks, kSampledBlocks);
  HeapKeys keys(heap, file.index, file.strategy);
  Entry entries[HeapKeys::kMaxPerBlock];
  uint64_t rows = 0;
  for (uint64_t sample = 0; sample < samples; ++sample) {
    pause_point();
    rows += keys.read((2 * sample + 1) * blocks / (2 * samples), entries);
  }
  keys.close();
  return static_cast<double>(rows * blocks) / std::max<double>(samples, 1);
}

bool needs_rebuild(const Directory& directory, const Survey& live, double rows) {
  const bool stale = live.keys > 1.5 * rows + 100;
  const bool clogged = live.pinned > directory.pinned_when_loaded + live.keys / 200 + 8;
  return directory.live.layer_count > 1 || stale || clogged ||
         live.saturated_pages + live.damaged_pages > 0;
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

void start_load_if_due(const File& file, Relation heap, const Survey& live, TableNews news) {
  const Directory directory = read_directory(file);
  if (directory.next.exists()) return;
  if (directory.live.exists() && !needs_rebuild(directory, live, news.rows)) return;

  if (!directory.live.exists() || live.saturated_pages + live.damaged_pages > 0) {
    publish_generation(file, estimate_rows(file, heap) * directory.kind().headroom);
  } else {
    // Entries wait for VACUUM, so a table under steady churn needs room for its dead rows too.
    const double keys = std::min<double>(live.keys, news.rows) + news.entries_removed;
    publish_generation(file, keys * kRebuildHeadroom);
  }
}

bool advance_load(const File& file, Relation heap, int64_t& budget) {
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

// CREATE INDEX and REINDEX.

#include <algorithm>

#include "pg/prefilter/index/access_method.h"
#include "pg/prefilter/index/heap_keys.h"
#include "pg/prefilter/index/memory.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/index/writer.h"

extern "C" {
#include <access/tableam.h>
#include <access/xloginsert.h>
#include <catalog/index.h>
#include <catalog/namespace.h>
#include <commands/progress.h>
#include <lib/hyperloglog.h>
#include <miscadmin.h>
#include <pgstat.h>
}

namespace hellpk::pg::prefilter {
namespace {

using filter::Directory;
using filter::Entry;

enum Phase : uint8_t { kScanning = PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE + 1, kFilling };

// The distinct count is then within 3% (nearly four standard errors) of the truth.
constexpr uint8 kSketchBits = 14;
constexpr double kSketchMargin = 1.03;
constexpr double kSketchLimit = 1e9;

// The filter's size depends on the number of keys, so they are counted first. If their hashes fit
// in maintenance_work_mem that pass is the only one; otherwise a second fills the filter in
// batches.
class Builder {
 public:
  Builder(Relation heap, const File& file)
      : heap_(heap), file_(file), blocks_(RelationGetNumberOfBlocks(heap)) {
    capacity_ = std::min(static_cast<size_t>(maintenance_work_mem) * 1024 / sizeof(Entry),
                         (size_t{blocks_} + 1) * HeapKeys::kMaxPerBlock);
    entries_ = static_cast<Entry*>(
        allocate_for_random_access(CurrentMemoryContext, capacity_ * sizeof(Entry)));
    initHyperLogLog(&distinct_, kSketchBits);
  }

  void run(const filter::Kind& kind, IndexBuildResult& result) {
    pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, kScanning);
    result.heap_tuples = scan();
    const bool all_in_memory = drained_ == 0;
    const size_t kept = count_;
    drain();
    const double rows = result.index_tuples = static_cast<double>(drained_);
    const double distinct = estimateHyperLogLog(&distinct_) * kSketchMargin;
    const double keys = distinct < kSketchLimit ? std::min(rows, distinct * kind.max_copies) : rows;

    pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, kFilling);
    pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_TOTAL, static_cast<int64>(drained_));
    publish_generation(file_, keys * kind.headroom);
    filling_ = true;
    drained_ = 0;
    if (all_in_memory) {
      count_ = kept;
    } else {
      scan();
    }
    drain();
    update_directory(file_, [&](Directory& stored) { stored.next.horizon = horizon_; });
    switch_generations(file_);
    pfree(entries_);
    freeHyperLogLog(&distinct_);
  }

 private:
  void drain() {
    if (filling_) {
      add_batch(file_, {entries_, count_});
      pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE,
                                   static_cast<int64>(drained_ + count_));
    } else {
      for (const Entry& entry : std::span(entries_, count_)) {
        addHyperLogLog(&distinct_, static_cast<uint32>(entry.hash));
      }
    }
    drained_ += count_;
    count_ = 0;
  }

  // Returns the number of live rows in the table. The server's own scan would leave out the older
  // versions in a HOT chain, and REINDEX would not keep their snapshots away from the index.
  double scan() {
    BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
    HeapKeys keys(heap_, file_.index, strategy);
    pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL, blocks_);
    for (BlockNumber block = 0; block < blocks_; ++block) {
      CHECK_FOR_INTERRUPTS();
      if (count_ + HeapKeys::kMaxPerBlock > capacity_) drain();
      count_ += keys.read(block, entries_ + count_);
      pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, block + 1);
    }
    keys.close();
    FreeAccessStrategy(strategy);
    horizon_ = keys.horizon();
    return keys.live_rows();
  }

  Relation heap_;
  const File& file_;
  BlockNumber blocks_;
  Entry* entries_;
  size_t capacity_;
  size_t count_ = 0;
  uint64_t drained_ = 0;
  bool filling_ = false;
  uint64_t horizon_ = 0;
  hyperLogLogState distinct_;
};

// Maintenance must not take a filter out of use: REINDEX and table rewrites block writers anyway,
// concurrent builds read the table anyway, and nobody waits for pg_repack's copy of a table.
bool should_defer(Relation heap, Relation index, const IndexInfo* info) {
  return options_of(index).deferred && RelationGetNumberOfBlocks(heap) > 0 &&
         !info->ii_Concurrent && !ReindexIsProcessingIndex(RelationGetRelid(index)) &&
         RelationGetNamespace(heap) != get_namespace_oid("repack", true);
}

Directory empty_directory(Relation index) {
  const Options options = options_of(index);
  return Directory::empty(options.kind, options.false_positive_rate);
}

}  // namespace

IndexBuildResult* build(Relation heap, Relation index, IndexInfo* info) {
  require_supported_key(index);
  if (heap->rd_tableam != GetHeapamTableAmRoutine()) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a prefilter needs a heap table, which \"%s\" is not",
                   RelationGetRelationName(heap)));
  }
  const File file{index, false};
  const Directory directory = empty_directory(index);
  create_directory(file, directory);

  // A negative count leaves the table's statistics as they are.
  auto* result = static_cast<IndexBuildResult*>(palloc(sizeof(IndexBuildResult)));
  *result = {.heap_tuples = -1, .index_tuples = 0};
  if (!should_defer(heap, index, info)) Builder(heap, file).run(directory.kind(), *result);

  if (RelationNeedsWAL(index)) {
    log_newpage_range(index, MAIN_FORKNUM, 0, RelationGetNumberOfBlocks(index), true);
  }
  return result;
}

void build_init_fork(Relation index) {
  const File file{.index = index, .logged = true, .fork = INIT_FORKNUM};
  create_directory(file, empty_directory(index));
  publish_generation(file, 0);
  switch_generations(file);
}

char* build_phase_name(int64 phase) {
  const char* name = phase == PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE ? "initializing"
                     : phase == kScanning                            ? "scanning table"
                     : phase == kFilling                             ? "filling filter"
                                                                     : nullptr;
  return const_cast<char*>(name);
}

}  // namespace hellpk::pg::prefilter

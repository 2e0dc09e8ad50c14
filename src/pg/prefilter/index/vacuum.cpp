// VACUUM: deletes the entries of dead rows where the kind can, then merges layers or rebuilds if
// that is due.

#include <algorithm>

#include "pg/base/compat.h"
#include "pg/prefilter/index/access_method.h"
#include "pg/prefilter/index/block_sample.h"
#include "pg/prefilter/index/loader.h"
#include "pg/prefilter/index/predicate.h"
#include "pg/prefilter/index/writer.h"

extern "C" {
#include <access/multixact.h>
#include <access/table.h>
#include <access/transam.h>
#include <postmaster/autovacuum.h>
}

namespace hellpk::pg::prefilter {
namespace {

using filter::Directory;

struct DeadRows {
  IndexBulkDeleteCallback is_dead;
  void* state;

  static bool test(filter::Row row, void* context) {
    const auto* self = static_cast<DeadRows*>(context);
    ItemPointerData address = address_of(row);
    return self->is_dead(&address, self->state);
  }
};

// Returns the number of entries removed. Layers added meanwhile hold only newer rows.
double erase_dead(const File& file, const filter::Kind& kind, const filter::Generation& generation,
                  DeadRows dead_rows) {
  auto* scratch = static_cast<filter::Page*>(palloc(filter::kMaxGroupPages * sizeof(filter::Page)));
  uint16_t slots[filter::kMaxSlots];
  double removed = 0;
  for (uint32_t number = 0; number < generation.layer_count; ++number) {
    const LayerRef layer = LayerRef::of(generation, number);
    const filter::Shape& shape = layer.layer.shape;
    for (uint32_t group = 0; group < shape.groups; ++group) {
      pause_point();
      LockedGroup locked(file, layer, group);
      const size_t count =
          locked.usable() ? kind.find_dead(shape, locked, {DeadRows::test, &dead_rows}, slots) : 0;
      locked.edit(count, scratch, [&](filter::Group& pages) {
        kind.erase(shape, pages, {slots, count});
      });
      locked.unlock();
      removed += static_cast<double>(count);
    }
  }
  pfree(scratch);
  return removed;
}

// VACUUM does not say how many rows it is removing, but will answer for any address. No block is
// read.
double estimate_dead(Relation index, DeadRows dead_rows) {
  Relation heap = table_open(index->rd_index->indrelid, NoLock);
  const BlockSample sample(heap, 1024);
  table_close(heap, NoLock);
  int64_t dead = 0;
  for (BlockNumber number = 0; number < sample.size(); ++number) {
    for (int offset = FirstOffsetNumber; offset <= MaxHeapTuplesPerPage; ++offset) {
      dead += DeadRows::test(row_at(sample[number], offset), &dead_rows);
    }
  }
  return static_cast<double>(dead) * sample.weight();
}

// A load can fail, on a full disk for one, and VACUUM records its freezing only after the indexes.
bool must_freeze(Relation heap) {
  const auto xid_age = static_cast<int32>(ReadNextTransactionId() - heap->rd_rel->relfrozenxid);
  const auto multixact_age = static_cast<int32>(ReadNextMultiXactId() - heap->rd_rel->relminmxid);
  return xid_age > autovacuum_freeze_max_age || multixact_age > autovacuum_multixact_freeze_max_age;
}

IndexBulkDeleteResult* or_new(IndexBulkDeleteResult* stats) {
  return stats != nullptr ? stats : static_cast<IndexBulkDeleteResult*>(palloc0(sizeof *stats));
}

}  // namespace

IndexBulkDeleteResult* bulk_delete(IndexVacuumInfo* info, IndexBulkDeleteResult* stats,
                                   IndexBulkDeleteCallback is_dead, void* state) {
  stats = or_new(stats);
  const File file = File::of(info->index, info->strategy);
  Directory directory;
  if (!try_read_directory(file, directory)) return stats;

  const filter::Kind& kind = directory.kind();
  DeadRows dead_rows{is_dead, state};
  double erased = 0;
  if (kind.forgets()) {
    erased = erase_dead(file, kind, directory.live, dead_rows);
    erase_dead(file, kind, directory.next, dead_rows);
    stats->tuples_removed += erased;
  }
  if (info->index->rd_index->indisvalid) {
    const auto unerased = static_cast<int64_t>(estimate_dead(info->index, dead_rows) - erased);
    update_directory(file, [&](Directory& stored) { stored.unerased_rows += unerased; });
  } else if (directory.live.exists()) {
    // This is a concurrent build, which takes each address that it is asked about as indexed, and
    // is about to add the other rows that its snapshot sees. It will wait out older snapshots on
    // this server, but not on a standby.
    const uint64_t now = U64FromFullTransactionId(ReadNextFullTransactionId());
    update_directory(file, [&](Directory& stored) { stored.live.horizon = now; });
  }
  return stats;
}

IndexBulkDeleteResult* vacuum_cleanup(IndexVacuumInfo* info, IndexBulkDeleteResult* stats) {
  if (info->analyze_only) return stats;
  const File file = File::of(info->index, info->strategy);
  Directory directory;
  if (!try_read_directory(file, directory)) {
    report_unreadable(info->index, directory, WARNING);
    return nullptr;
  }
  stats = or_new(stats);
  const Survey live = survey(file, directory.kind(), directory.live);

  Relation heap = table_open(info->index->rd_index->indrelid, NoLock);
  if (info->index->rd_index->indisvalid && !must_freeze(heap) &&
      has_harmless_predicate(info->index)) {
    start_load_if_due(file, heap, live, stats->tuples_removed);
    int64_t budget = INT64_MAX;
    advance_load(file, heap, budget);
  }
  table_close(heap, NoLock);

  const Directory after = read_directory(file);
  const bool replaced = after.live.id != directory.live.id;
  stats->num_index_tuples =
      static_cast<double>((replaced ? survey(file, after.kind(), after.live) : live).keys);
  stats->num_pages = RelationGetNumberOfBlocks(info->index);
  return stats;
}

}  // namespace hellpk::pg::prefilter

// VACUUM: deletes the entries of dead rows where the kind can, then folds or rebuilds if that is
// due.

#include <algorithm>

#include "pg/prefilter/access_method.h"
#include "pg/prefilter/compat.h"
#include "pg/prefilter/loader.h"
#include "pg/prefilter/writer.h"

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

  // A concurrent build is about to add the rows that its snapshot sees. It will wait out older
  // snapshots on this server, but not on a standby.
  if (!info->index->rd_index->indisvalid && directory.live.exists()) {
    const uint64_t now = U64FromFullTransactionId(ReadNextFullTransactionId());
    update_directory(file, [&](Directory& stored) { stored.live.horizon = now; });
  }
  const filter::Kind& kind = directory.kind();
  if (kind.forgets()) {
    stats->tuples_removed += erase_dead(file, kind, directory.live, {is_dead, state});
    erase_dead(file, kind, directory.next, {is_dead, state});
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
  if (info->index->rd_index->indisvalid && !must_freeze(heap)) {
    TableNews news{.entries_removed = stats->tuples_removed};
    if (info->num_heap_tuples >= 0) news.rows = info->num_heap_tuples;
    start_load_if_due(file, heap, live, news);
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

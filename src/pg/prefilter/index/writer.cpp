#include "pg/prefilter/index/writer.h"

#include <algorithm>

#include "core/filter/batch.h"
#include "pg/base/compat.h"

extern "C" {
#include <storage/lmgr.h>
}

namespace hellpk::pg::prefilter {
namespace {

using filter::Directory;
using filter::Entry;
using filter::Generation;
using filter::Kind;

constexpr uint32_t kSampledGroups = 4;
constexpr uint32_t kAllPages = UINT32_MAX;

bool add_to_layer(const File& file, const Kind& kind, const LayerRef& layer, Entry entry,
                  bool force) {
  const filter::Shape& shape = layer.layer.shape;
  LockedGroup group(file, layer, shape.group_of(entry.hash));
  const bool added = !group.usable() || kind.insert(shape, group, entry, force);
  group.unlock();
  return added;
}

// Judges by the groups after the one that refused a key: keys chosen to share a group must not be
// able to triple the index again and again.
bool is_full(const File& file, const Kind& kind, const LayerRef& layer, uint64_t refused_hash) {
  const filter::Shape& shape = layer.layer.shape;
  const uint32_t samples = std::min(kSampledGroups, shape.groups);
  double keys = 0;
  for (uint32_t step = 1; step <= samples; ++step) {
    const uint32_t group = (shape.group_of(refused_hash) + step) % shape.groups;
    with_probe_page(file, layer, group,
                    [&](const filter::Page& page) { keys += page.counts.keys; });
  }
  return keys >= kind.full_load * shape.capacity * samples;
}

// Formats more of the generation's reserved layer, if it has one, and takes those pages off the
// budget. Returns whether none are left.
bool format_reserved(const File& file, const Generation& generation, uint32_t& budget) {
  if (!generation.has_reserved_layer()) return true;
  const LayerRef layer = LayerRef::of(generation, generation.layer_count);
  const uint32_t done = count_formatted_pages(file, layer);
  const uint32_t more = std::min<uint64_t>(budget, layer.layer.shape.pages() - done);
  format_layer(file, layer, done, done + more);
  budget -= more;
  return done + more == layer.layer.shape.pages();
}

// Reserves the layer after `generation`'s last, unless somebody has added it since that was read,
// and formats up to `budget` pages. Returns whether it is ready to be added. The caller holds the
// extension lock.
bool prepare_layer(const File& file, const Generation& generation, double least_keys,
                   uint32_t budget) {
  Directory directory = read_directory(file);
  const Generation* current = directory.find(generation.id);
  if (current == nullptr || current->layer_count != generation.layer_count) return false;
  if (!current->has_reserved_layer()) {
    // The file can have no hole, so the other generation's reserved layer must be written first.
    const Generation& other = current == &directory.live ? directory.next : directory.live;
    if (!format_reserved(file, other, budget)) return false;
    const auto layer = directory.plan_growth(*current, least_keys);
    if (!layer) return false;
    directory = update_directory(file, [&](Directory& stored) {
      Generation* growing = stored.find(generation.id);
      if (growing != nullptr) growing->layers[growing->layer_count] = *layer;
    });
    current = directory.find(generation.id);
  }
  return current != nullptr && format_reserved(file, *current, budget);
}

// Adds a layer if that takes no more than `budget` pages, and brings `generation` up to date.
// Returns whether it now has more layers.
bool grow(const File& file, Generation& generation, double least_keys, uint32_t budget) {
  LockRelationForExtension(file.index, ExclusiveLock);
  if (prepare_layer(file, generation, least_keys, budget)) {
    update_directory(file, [&](Directory& stored) {
      if (Generation* growing = stored.find(generation.id)) ++growing->layer_count;
    });
  }
  UnlockRelationForExtension(file.index, ExclusiveLock);
  Directory directory = read_directory(file);
  const Generation* current = directory.find(generation.id);
  if (current == nullptr || current->layer_count == generation.layer_count) return false;
  generation = *current;
  return true;
}

// Shares the work of growing among the inserts that lead up to it. None of them waits to do it.
void prepare_growth(const File& file, const Generation& generation, Entry entry) {
  if ((entry.hash + entry.row) % filter::kInsertsPerPreparedPage != 0) return;
  const LayerRef newest = LayerRef::of(generation, generation.layer_count - 1);
  double keys = 0;
  with_probe_page(file, newest, newest.layer.shape.group_of(entry.hash),
                  [&](const filter::Page& page) { keys = page.counts.keys; });
  if (keys < generation.keys_to_prepare_growth() ||
      !ConditionalLockRelationForExtension(file.index, ExclusiveLock)) {
    return;
  }
  prepare_layer(file, generation, 0, 1);
  UnlockRelationForExtension(file.index, ExclusiveLock);
}

void add_to_generation(const File& file, const Kind& kind, Generation& generation, Entry entry) {
  for (;;) {
    const LayerRef newest = LayerRef::of(generation, generation.layer_count - 1);
    if (add_to_layer(file, kind, newest, entry, false)) return;
    // Deletions make room in the older layers too.
    for (uint32_t older = kind.forgets() ? newest.number : 0; older-- > 0;) {
      if (add_to_layer(file, kind, LayerRef::of(generation, older), entry, false)) return;
    }
    if (!is_full(file, kind, newest, entry.hash) ||
        !grow(file, generation, 0, filter::kMaxPagesPerInsert)) {
      add_to_layer(file, kind, newest, entry, true);
      return;
    }
  }
}

// A page that is merely unusable here may be sound on a standby, so only the bits themselves count.
bool is_in_older_layer(const File& file, const Kind& kind, const Generation& generation,
                       uint64_t hash) {
  bool found = false;
  for (uint32_t number = 0; !found && number + 1 < generation.layer_count; ++number) {
    const LayerRef layer = LayerRef::of(generation, number);
    const filter::Shape& shape = layer.layer.shape;
    with_probe_page(file, layer, shape.group_of(hash), [&](const filter::Page& page) {
      found = kind.body_may_contain(shape, page.body, hash) && page.intact();
    });
  }
  return found;
}

// Returns the entries that found no room.
std::span<Entry> fill_layer(const File& file, const Kind& kind, const LayerRef& layer,
                            std::span<Entry> entries, filter::Page* scratch) {
  const filter::Shape& shape = layer.layer.shape;
  filter::sort_by_group(shape, entries);
  size_t refused = 0;
  for (size_t start = 0, end = 0; start < entries.size(); start = end) {
    pause_point();
    const uint32_t number = shape.group_of(entries[start].hash);
    while (end < entries.size() && shape.group_of(entries[end].hash) == number) ++end;
    LockedGroup locked(file, layer, number);
    if (locked.usable()) {
      locked.edit(end - start, scratch, [&](filter::Group& group) {
        for (size_t at = start; at < end && group.front().stamp != filter::kSaturated; ++at) {
          if (!kind.insert(shape, group, entries[at], false)) entries[refused++] = entries[at];
        }
      });
    }
    locked.unlock();
  }
  return entries.first(refused);
}

}  // namespace

void add_to_all_generations(const File& file, Entry entry, bool likely_present) {
  Directory directory = read_directory(file);
  const Kind& kind = directory.kind();
  for (Generation* generation : {&directory.live, &directory.next}) {
    if (!generation->exists()) continue;
    // Where entries are deleted with their rows, no row can rely on another's.
    const bool covered =
        likely_present && !kind.forgets() && is_in_older_layer(file, kind, *generation, entry.hash);
    if (covered) continue;
    add_to_generation(file, kind, *generation, entry);
    prepare_growth(file, *generation, entry);
  }
}

void add_batch(const File& file, std::span<Entry> entries) {
  Directory directory = read_directory(file);
  const Kind& kind = directory.kind();
  Generation& generation = directory.next;
  auto* scratch = static_cast<filter::Page*>(palloc(filter::kMaxGroupPages * sizeof(filter::Page)));
  do {
    entries = fill_layer(file, kind, LayerRef::of(generation, generation.layer_count - 1), entries,
                         scratch);
  } while (entries.size() > generation.newest().shape.total_capacity() / 64 &&
           grow(file, generation, static_cast<double>(entries.size()) * kind.headroom, kAllPages));
  pfree(scratch);
  for (const Entry& straggler : entries) {
    pause_point();
    add_to_generation(file, kind, generation, straggler);
  }
}

void publish_generation(const File& file, double keys) {
  LockRelationForExtension(file.index, ExclusiveLock);
  const Directory directory = read_directory(file);
  Assert(!directory.next.exists());
  const auto layer = directory.plan_first_layer(keys);
  if (!layer) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("prefilter \"%s\" cannot hold %.0f keys", RelationGetRelationName(file.index),
                   keys));
  }
  const uint32_t id = directory.last_generation + 1;
  // The file can have no hole, and the new layer may lie beyond a reserved one.
  if (layer->first_block > RelationGetNumberOfBlocksInFork(file.index, file.fork)) {
    uint32_t budget = kAllPages;
    format_reserved(file, directory.live, budget);
  }
  format_layer(file, {id, 0, *layer}, 0, layer->shape.pages());
  update_directory(file, [&](Directory& stored) {
    stored.last_generation = id;
    stored.next = {.id = id, .layer_count = 1, .horizon = 0, .layers = {*layer}};
  });
  UnlockRelationForExtension(file.index, ExclusiveLock);
}

void switch_generations(const File& file) {
  update_directory(file, [&](Directory& stored) {
    Assert(stored.next.exists());
    stored.live = stored.next;
    stored.next = {};
    stored.loaded_blocks = stored.blocks_to_load = 0;
    stored.unerased_rows = 0;
  });
}

}  // namespace hellpk::pg::prefilter

// Asks a prefilter about keys.
#pragma once

#include <cstdint>

#include "pg/prefilter/index/pages.h"

extern "C" {
#include <utils/snapshot.h>
}

namespace hellpk::pg::prefilter {

// The least transaction that a snapshot may see as running, as a 64-bit number.
uint64_t horizon_of(Snapshot snapshot);

// The same for the least transaction whose deletions some snapshot on this server may not see.
uint64_t oldest_horizon(Relation heap);

// The live generation as one snapshot may use it. Open it after taking the snapshot: every key that
// the snapshot can see is in the filter by then, but for those that note_insert() counts.
class Reader {
 public:
  // Returns null, which stands for "maybe" to all, if there is no generation to trust. The reader
  // lives in the current memory context.
  static Reader* open(Relation index, uint64_t snapshot_horizon);

  // The same, but counts as a scan of the index, or says why not.
  static Reader* open_for_lookups(Relation index, uint64_t snapshot_horizon);

  // Frees it ahead of its memory context.
  void close();

  // Call for each key that this connection adds to any prefilter.
  static void note_insert();

  double rate() const { return rate_; }

  bool may_contain(uint64_t hash) {
    if (backdated_inserts_at_open_ != backdated_inserts_) [[unlikely]] {
      return may_now_contain(hash);
    }
    if (layers_.size() > 1) prefetch(hash);
    for (Layer& layer : layers_) {
      const filter::Body* body = layer.copy_for(hash);
      if (body != nullptr ? kind_->body_may_contain(layer.shape(), *body, hash)
                          : shared_may_contain(layer, hash)) {
        return true;
      }
    }
    return false;
  }

  // Starts the memory reads of a probe, so that those of several can overlap.
  void prefetch(uint64_t hash) const {
    for (const Layer& layer : layers_) {
      if (const filter::Body* body = layer.copy_for(hash)) {
        __builtin_prefetch(&(*body)[layer.shape().place_of(hash, filter::kBodyBytes)]);
      }
    }
  }

 private:
  // Once a layer has been probed often enough to repay it, as many of its pages as there is room
  // for are copied to private memory. Small layers get there first, and save the most for their
  // size.
  struct Layer {
    LayerRef stored;
    uint32_t copied_groups;
    const filter::Body* copy;
    int64_t probes_until_copy;

    const filter::Shape& shape() const { return stored.layer.shape; }
    const filter::Body* copy_for(uint64_t hash) const {
      const uint32_t group = shape().group_of(hash);
      return group < copied_groups ? copy + group : nullptr;
    }
  };

  bool may_now_contain(uint64_t hash) const;
  bool page_may_contain(const LayerRef& layer, uint64_t hash) const;
  bool shared_may_contain(Layer& layer, uint64_t hash);
  void make_copy(Layer& layer);

  static constinit inline uint64_t backdated_inserts_ = 0;

  uint64_t backdated_inserts_at_open_;
  uint64_t snapshot_horizon_;
  double rate_;
  Relation index_;
  MemoryContext copies_;
  size_t copied_pages_;
  MemoryContextCallback release_;
  const filter::Kind* kind_;
  std::span<Layer> layers_;  // newest first
};

// Why lookups under such a snapshot cannot use the index, or null.
const char* why_unusable(Relation index, uint64_t snapshot_horizon);

// Runs `ask` with a reader of the index, or with null if that is gone or cannot be trusted. Neither
// a lock nor memory is kept, so a query can ask more filters than it could afford to lock.
void with_reader(Oid index, uint64_t snapshot_horizon, Callback<void(Reader*)> ask);

// What a pass over a generation's probe pages finds.
struct Survey {
  uint64_t keys;
  uint64_t pinned;
  uint64_t saturated_pages;
  uint64_t damaged_pages;
  double false_positive_rate;
};

Survey survey(const File& file, const filter::Kind& kind, const filter::Generation& generation);

}  // namespace hellpk::pg::prefilter

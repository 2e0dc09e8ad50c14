// Asks a prefilter about keys.
#pragma once

#include <cstdint>

#include "pg/prefilter/pages.h"

extern "C" {
#include <utils/snapshot.h>
}

namespace hellpk::pg::prefilter {

// The least transaction that a snapshot may see as running, as a 64-bit number.
uint64_t horizon_of(Snapshot snapshot);

// The same for the least transaction whose deletions some snapshot on this server may not see.
uint64_t oldest_horizon(Relation heap);

// The live generation as one snapshot may use it. Open it after taking the snapshot: every key that
// the snapshot can see is in the filter by then, and later changes do not matter.
class Reader {
 public:
  // Returns null, which stands for "maybe" to all, if there is no generation to trust. The reader
  // lives in the current memory context.
  static Reader* open(Relation index, uint64_t snapshot_horizon);

  bool may_contain(uint64_t hash) {
    if (copy_ == nullptr) return shared_may_contain(hash);
    if (live_.layer_count > 1) prefetch(hash);
    const filter::Body* bodies = copy_;
    for (const filter::Layer& layer : layers()) {
      if (kind_->body_may_contain(layer.shape, bodies[layer.shape.group_of(hash)], hash)) {
        return true;
      }
      bodies += layer.shape.groups;
    }
    return false;
  }

  // Starts the memory reads of a probe, so that those of several can overlap.
  void prefetch(uint64_t hash) const {
    const filter::Body* bodies = copy_;
    if (bodies == nullptr) return;
    for (const filter::Layer& layer : layers()) {
      const filter::Body& body = bodies[layer.shape.group_of(hash)];
      __builtin_prefetch(&body[layer.shape.place_of(hash, filter::kBodyBytes)]);
      bodies += layer.shape.groups;
    }
  }

 private:
  std::span<const filter::Layer> layers() const { return {live_.layers.data(), live_.layer_count}; }
  bool shared_may_contain(uint64_t hash);
  void make_copy();

  Relation index_;
  const filter::Kind* kind_;
  // The probe pages in private memory, once the reader has been asked often enough to repay them.
  const filter::Body* copy_;
  filter::Generation live_;
  int64_t probes_until_copy_;
  size_t copy_bytes_;
  MemoryContextCallback release_;
};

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

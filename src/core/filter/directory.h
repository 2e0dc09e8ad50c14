// What an index's first page holds: its generations, their layers, and where those lie in the file.
// Also the rules for sizing and placing a new layer.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/filter/kind.h"

namespace hellpk::filter {

inline constexpr uint32_t kMagic = 0x544c4650;
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr unsigned kMaxLayers = 16;
inline constexpr double kMinRate = 0.000001;
inline constexpr double kMaxRate = 0.25;

// The most pages that one insert formats. A larger layer is formatted ahead of need, a page for
// every so many inserts.
inline constexpr uint32_t kMaxPagesPerInsert = 128;
inline constexpr uint32_t kInsertsPerPreparedPage = 128;

enum class KindCode : uint32_t { kBloom = 1, kCuckoo = 2 };

// One filter, on consecutive blocks: the first page of every group, then the groups' other pages.
struct Layer {
  uint32_t first_block;
  Shape shape;

  uint32_t ordinal_of(uint32_t group, unsigned page) const {
    return page == 0 ? group : shape.groups + group * (shape.pages_per_group - 1U) + page - 1;
  }
};

// A set of layers that together hold the table's keys. A key may be in any of them.
struct Generation {
  uint32_t id;  // zero when there is none
  uint32_t layer_count;
  // Rows deleted by transactions before this one may be missing.
  uint64_t horizon;
  std::array<Layer, kMaxLayers> layers;

  bool exists() const { return id != 0; }
  const Layer& newest() const { return layers[layer_count - 1]; }
  uint64_t probe_pages() const;

  // The entry after the last layer may reserve the blocks of the next, while they are formatted.
  bool has_reserved_layer() const {
    return layer_count < kMaxLayers && layers[layer_count].first_block != 0;
  }
  // The number of keys in a group of the newest layer from which inserts should format the next.
  double keys_to_prepare_growth() const;
};

struct Directory {
  uint32_t magic;
  uint32_t version;
  uint64_t checksum;  // of all that follows
  double rate;
  KindCode kind_code;
  uint32_t last_generation;
  // The heap blocks that the loader has read, and must read; the second is zero until counted.
  uint32_t loaded_blocks;
  uint32_t blocks_to_load;
  // About how many rows VACUUM has removed since `live` was new, less the entries it erased.
  int64_t unerased_rows;
  Generation live;  // complete: readers use it, and writers maintain it
  Generation next;  // being loaded: only writers know of it

  static Directory empty(KindCode kind_code, double rate);

  const Kind& kind() const;
  Generation* find(uint32_t generation);

  void seal();
  bool intact() const;

  // These return nothing when the index can hold no such layer.
  std::optional<Layer> plan_first_layer(double keys) const;
  std::optional<Layer> plan_growth(const Generation& generation, double least_keys) const;

 private:
  std::optional<Layer> plan_layer(double keys, double layer_rate) const;
  uint64_t computed_checksum() const;
};
static_assert(sizeof(Directory) == 464);

}  // namespace hellpk::filter

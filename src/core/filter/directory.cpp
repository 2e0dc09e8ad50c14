#include "core/filter/directory.h"

#include <algorithm>
#include <cmath>

#include "core/filter/bloom.h"
#include "core/filter/cuckoo.h"

namespace hellpk::filter {
namespace {

// The layers' rates add up. These shares of the configured rate come to 1.28 with every layer full.
double share_of_rate(unsigned layer) { return layer == 0 ? 0.8 : layer <= 6 ? 0.05 : 0.02; }

constexpr double kLeastGrowth = 65536;
constexpr uint64_t kMaxBlocks = UINT32_MAX - 1;

// Each layer triples what was added since the first, so a large built filter starts growing gently.
double keys_of_next_layer(const Generation& generation) {
  double grown = 0;
  for (unsigned layer = 1; layer < generation.layer_count; ++layer) {
    grown += generation.layers[layer].shape.total_capacity();
  }
  const double built = generation.layers[0].shape.total_capacity();
  return std::max({2 * grown, built / 4, kLeastGrowth});
}

}  // namespace

// A large layer refuses its first key when its groups are about 97% full. The next layer's pages
// are only estimated, as its exact shape is slow to find.
double Generation::keys_to_prepare_growth() const {
  const Shape& shape = newest().shape;
  const double pages = keys_of_next_layer(*this) / shape.capacity * shape.pages_per_group;
  if (layer_count == kMaxLayers || pages <= kMaxPagesPerInsert) return INFINITY;
  // The second layer has a far lower rate than the first, and so fewer keys to a page.
  const double margin = layer_count == 1 ? 2 : 1.1;
  const double inserts_per_group = margin * pages * kInsertsPerPreparedPage / shape.groups;
  return std::max(0.97 * shape.capacity - inserts_per_group, 0.25 * shape.capacity);
}

uint64_t Generation::probe_pages() const {
  uint64_t pages = 0;
  for (unsigned layer = 0; layer < layer_count; ++layer) pages += layers[layer].shape.groups;
  return pages;
}

Directory Directory::empty(KindCode kind_code, double rate) {
  Directory directory{};
  directory.magic = kMagic;
  directory.version = kFormatVersion;
  directory.kind_code = kind_code;
  directory.rate = rate;
  return directory;
}

const Kind& Directory::kind() const {
  return kind_code == KindCode::kCuckoo ? cuckoo::kKind : bloom::kKind;
}

Generation* Directory::find(uint32_t generation) {
  return live.id == generation ? &live : next.id == generation ? &next : nullptr;
}

uint64_t Directory::computed_checksum() const {
  const auto* bytes = reinterpret_cast<const char*>(this);
  constexpr size_t kStart = offsetof(Directory, rate);
  return hash_bytes(bytes + kStart, sizeof *this - kStart);
}

void Directory::seal() { checksum = computed_checksum(); }

bool Directory::intact() const {
  return magic == kMagic && version == kFormatVersion && checksum == computed_checksum();
}

std::optional<Layer> Directory::plan_first_layer(double keys) const {
  return plan_layer(keys, rate * share_of_rate(0));
}

std::optional<Layer> Directory::plan_growth(const Generation& generation, double least_keys) const {
  if (generation.layer_count == kMaxLayers) return std::nullopt;
  return plan_layer(std::max(keys_of_next_layer(generation), least_keys),
                    rate * share_of_rate(generation.layer_count));
}

// Takes the first gap that is large enough. Every block outside the two generations is free.
std::optional<Layer> Directory::plan_layer(double keys, double layer_rate) const {
  Shape shape = kind().shape_for(layer_rate);
  shape.groups = std::clamp<double>(std::ceil(keys / shape.capacity), 1, kMaxBlocks);

  uint64_t first = 1;
  for (bool moved = true; moved;) {
    moved = false;
    for (const Generation* generation : {&live, &next}) {
      const size_t count = generation->layer_count + (generation->has_reserved_layer() ? 1 : 0);
      for (const Layer& used : std::span(generation->layers).first(count)) {
        const uint64_t end = used.first_block + used.shape.pages();
        if (first < end && used.first_block < first + shape.pages()) {
          first = end;
          moved = true;
        }
      }
    }
  }
  if (first + shape.pages() > kMaxBlocks) return std::nullopt;
  return Layer{static_cast<uint32_t>(first), shape};
}

}  // namespace hellpk::filter

// A key's fields, by either of our formats or by that of the Helix game server.
#pragma once

#include "core/key/tick.h"

namespace hellpk::key {

struct Fields {
  uint64_t family;
  uint64_t parent;
  std::optional<int64_t> created_at;
  uint64_t object;
  uint64_t domain;
};

constexpr std::optional<int64_t> time_of(uint64_t tick, int64_t tick_length = kTickLength) {
  if (tick == kUnknownTick) return std::nullopt;
  return kEpoch + static_cast<int64_t>(tick) * tick_length;
}

inline Fields decode(Format format, const Key& key) {
  return {key.family(), key.parent(format), time_of(key.tick(format)), key.object(), key.domain()};
}

inline Fields decode_helix(const Key& key) {
  return {key.field(0, 24), key.field(24, 30), time_of(key.field(54, 30), kSecond),
          key.field(84, 36), key.field(120, 8)};
}

}  // namespace hellpk::key

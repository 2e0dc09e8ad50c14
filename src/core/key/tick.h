// The key's clock: 3-second ticks from 2018-07-01 00:13:37 UTC. Times are Unix microseconds.
#pragma once

#include <cstdint>
#include <optional>

#include "core/key/key.h"

namespace hellpk::key {

inline constexpr int64_t kSecond = 1'000'000;
inline constexpr int64_t kEpoch = 1'530'404'017 * kSecond;
inline constexpr int64_t kTickLength = 3 * kSecond;

inline constexpr uint64_t kUnknownTick = 0;
inline constexpr uint64_t kLastTick = low_bits(kTickBits);
// About five weeks before the last.
inline constexpr uint64_t kWarningTick = 0xff00000;

constexpr int64_t start_of_tick(uint64_t tick) {
  return kEpoch + static_cast<int64_t>(tick) * kTickLength;
}

// Nothing for a time that no key can carry.
constexpr std::optional<uint64_t> tick_at(int64_t time) {
  if (time < start_of_tick(kUnknownTick + 1) || time >= start_of_tick(kLastTick + 1)) {
    return std::nullopt;
  }
  return (time - kEpoch) / kTickLength;
}

}  // namespace hellpk::key

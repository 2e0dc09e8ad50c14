// Makes new keys for one process, in constant memory.
#pragma once

#include <algorithm>
#include <array>

#include "core/key/key.h"

namespace hellpk::key {

class Generator {
 public:
  using Secret = std::array<uint64_t, 3>;

  // An object field is a start below this plus a count below this, so it never wraps around.
  static constexpr uint64_t kCapacity = uint64_t{1} << (kObjectBits - 1);

  constexpr explicit Generator(const Secret& secret = {}, uint64_t made = 0)
      : secret_(secret), made_(made) {}

  // Once true, no more keys may be made.
  bool exhausted() const { return made_ >= kCapacity; }

  // The tick to stamp when the clock reads `now`: never less than before.
  uint64_t steady_tick(uint64_t now) { return latest_tick_ = std::max(latest_tick_, now); }

  Key root(Format format, uint64_t tick, uint64_t domain);

  // Greater than every earlier key of this parent with the same or an earlier tick.
  Key child(Format format, const Key& parent, uint64_t tick, uint64_t domain);

 private:
  Secret secret_;
  uint64_t made_;
  uint64_t latest_tick_ = 0;
};

}  // namespace hellpk::key

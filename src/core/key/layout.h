// The field layouts that a key can be read by.
#pragma once

#include <array>
#include <string_view>

#include "core/key/tick.h"

namespace hellpk::key {

struct Fields {
  uint64_t family;
  uint64_t parent;
  std::optional<int64_t> created_at;
  uint64_t object;
  uint64_t domain;
};

struct Layout {
  std::string_view name;
  std::array<int, 5> widths;  // in the order of Fields
  int64_t tick_length;

  Fields decode(const Key& key) const {
    std::array<uint64_t, 5> values{};
    int offset = 0;
    for (size_t i = 0; i < values.size(); offset += widths[i++]) {
      values[i] = key.field(offset, widths[i]);
    }
    const auto [family, parent, tick, object, domain] = values;
    const int64_t time = kEpoch + static_cast<int64_t>(tick) * tick_length;
    return {family, parent, tick == kUnknownTick ? std::nullopt : std::optional(time), object,
            domain};
  }
};

inline constexpr Layout kOwnLayout{
    "hellpk", {kFamilyBits, kParentBits, kTickBits, kObjectBits, kDomainBits}, kTickLength};
inline constexpr Layout kHelixLayout{"helix", {24, 30, 30, 36, 8}, kSecond};

}  // namespace hellpk::key

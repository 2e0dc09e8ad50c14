// Which keys can belong under a given parent, or in a given family.
#pragma once

#include "core/key/key.h"

namespace hellpk::key {

enum class Kinship { kParent, kFamily };

// Inclusive at both ends.
struct Range {
  Key first;
  Key last;

  bool contains(const Key& key) const { return first <= key && key <= last; }
};

// Unrelated keys can share a prefix, so the range may hold strangers too.
inline Range range_of(Kinship kinship, const Key& relative) {
  const bool of_parent = kinship == Kinship::kParent;
  const int free_bits = 64 - (of_parent ? kPrefixBits : kFamilyBits);
  const uint64_t high = (of_parent ? child_prefix(relative) : relative.family()) << free_bits;
  return {Key::from_halves(high, 0), Key::from_halves(high | low_bits(free_bits), UINT64_MAX)};
}

}  // namespace hellpk::key

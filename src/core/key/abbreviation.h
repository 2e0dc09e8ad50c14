// A 64-bit stand-in for a key while sorting.
#pragma once

#include <bit>

#include "core/key/key.h"

namespace hellpk::key {

// Keeps order: a < b implies abbreviate(a, pivot) <= abbreviate(b, pivot), for any one pivot.
//
// A key's first 64 bits would tie for all siblings. So, like a floating-point number, the top byte
// says on which side of the pivot the key lies and where it first differs, and the other 56 bits
// are the ones that follow. Whatever the keys being sorted have in common then takes no room.
inline uint64_t abbreviate(const Key& key, const Key& pivot) {
  const uint64_t high = key.high() ^ pivot.high();
  // The last bit is never compared, so that 127 is the longest match and each side fits 7 bits.
  const uint64_t low = (key.low() ^ pivot.low()) | 1;
  const uint64_t shared = high != 0 ? std::countl_zero(high) : 64 + std::countl_zero(low);
  const uint64_t rank = key < pivot ? shared : 255 - shared;
  return rank << 56 | static_cast<uint64_t>(key.value() << shared << 1 >> 72);
}

}  // namespace hellpk::key

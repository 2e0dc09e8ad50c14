// The hashes that filters store. They are part of the index format: the same on every CPU and
// build.
#pragma once

#include <xxhash.h>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace hellpk::filter {

// Converts between the machine's byte order and little-endian, either way.
inline uint64_t little_endian(uint64_t value) {
  return std::endian::native == std::endian::little ? value : __builtin_bswap64(value);
}

inline uint64_t hash_bytes(const void* bytes, size_t size) { return XXH3_64bits(bytes, size); }

// Integers of every width are widened first, so that equal values hash alike.
inline uint64_t hash_integer(int64_t value) {
  const uint64_t bytes = little_endian(static_cast<uint64_t>(value));
  return hash_bytes(&bytes, sizeof bytes);
}

// A key of several columns starts from the hash of its first, and adds each of the others in turn.
inline uint64_t hash_next_column(uint64_t so_far, uint64_t column_hash) {
  const uint64_t words[] = {little_endian(so_far), little_endian(column_hash)};
  return hash_bytes(words, sizeof words);
}

// Maps a hash evenly onto [0, range), by its high bits.
inline uint32_t scale(uint64_t hash, uint32_t range) {
  return static_cast<uint32_t>((static_cast<__uint128_t>(hash) * range) >> 64);
}

}  // namespace hellpk::filter

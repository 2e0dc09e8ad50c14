// Where a cuckoo filter's buckets lie in a group, and how their slots are packed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "core/filter/kind.h"

namespace hellpk::filter::cuckoo {

inline constexpr unsigned kSlots = 4;
inline constexpr unsigned kRowBytes = 6;
inline constexpr unsigned kBucketsPerRowPage = kBodyBytes / (kSlots * kRowBytes);
// Widths are even, so that a bucket is whole bytes. Two slots must fit one unaligned 64-bit load.
inline constexpr unsigned kMinBits = 8;
inline constexpr unsigned kMaxBits = 28;

// A bucket's fingerprints. Zero is an empty slot.
using Bucket = std::array<uint32_t, kSlots>;
using PackedBucket = std::array<uint64_t, 2>;

// The two buckets that a key may be in, which can be one and the same.
struct Home {
  uint32_t fingerprint;
  std::array<unsigned, 2> buckets;
};

class Geometry {
 public:
  explicit Geometry(const Shape& shape)
      : bits_(shape.fingerprint_bits),
        buckets_(
            std::min(buckets_that_fit(bits_), (shape.pages_per_group - 1U) * kBucketsPerRowPage)) {}

  // Leaves unused the body's last bytes, which the last bucket's loads run over.
  static unsigned buckets_that_fit(unsigned bits) { return (kBodyBytes - 8) / (bits / 2); }

  unsigned buckets() const { return buckets_; }
  unsigned bucket_bytes() const { return bits_ / 2; }
  unsigned offset_of(unsigned bucket) const { return bucket * bucket_bytes(); }
  uint32_t fingerprints() const { return (1U << bits_) - 1; }

  // Slots are numbered across the group: bucket * kSlots + position.
  static unsigned row_page(unsigned slot) { return 1 + slot / (kBucketsPerRowPage * kSlots); }
  static unsigned row_offset(unsigned slot) {
    return slot % (kBucketsPerRowPage * kSlots) * kRowBytes;
  }

  Home home_of(const Shape& shape, uint64_t hash) const {
    const uint32_t fingerprint = 1 + scale(hash << 32, fingerprints());
    const unsigned first = shape.place_of(hash, buckets_);
    return {fingerprint, {first, other_bucket(first, fingerprint)}};
  }

  // A reflection, so it is its own inverse for any number of buckets.
  unsigned other_bucket(unsigned bucket, uint32_t fingerprint) const {
    uint64_t mixed = fingerprint * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
    const unsigned mirror = scale(mixed, buckets_);
    return mirror >= bucket ? mirror - bucket : mirror + buckets_ - bucket;
  }

  // Compares all eight slots at once: four vector lanes of two slots each.
  bool contains(const Body& body, const Home& home) const {
    using Lanes [[gnu::vector_size(32)]] = uint64_t;
    const Lanes pairs{pair(body, home.buckets[0], 0), pair(body, home.buckets[0], 1),
                      pair(body, home.buckets[1], 0), pair(body, home.buckets[1], 1)};
    const uint64_t low_bits = 1 + (uint64_t{1} << bits_);
    const Lanes differences = pairs ^ (home.fingerprint * low_bits);
    // Subtracting one borrows into a slot's clear top bit only if some slot is zero.
    const Lanes zeros = (differences - low_bits) & ~differences & (low_bits << (bits_ - 1));
    return (zeros[0] | zeros[1] | zeros[2] | zeros[3]) != 0;
  }

  Bucket unpack(const Body& body, unsigned bucket) const {
    const uint64_t low = pair(body, bucket, 0);
    const uint64_t high = pair(body, bucket, 1);
    const auto slot = [&](uint64_t bits) { return static_cast<uint32_t>(bits) & fingerprints(); };
    return {slot(low), slot(low >> bits_), slot(high), slot(high >> bits_)};
  }

  PackedBucket pack(const Bucket& bucket) const {
    __uint128_t bits = 0;
    for (unsigned slot = kSlots; slot-- > 0;) bits = bits << bits_ | bucket[slot];
    return {little_endian(static_cast<uint64_t>(bits)),
            little_endian(static_cast<uint64_t>(bits >> 64))};
  }

 private:
  // Two slots in the low bits, and whatever follows them above.
  uint64_t pair(const Body& body, unsigned bucket, unsigned half) const {
    const unsigned bit = half * 2 * bits_;
    uint64_t word;
    std::memcpy(&word, &body[offset_of(bucket) + bit / 8], sizeof word);
    return little_endian(word) >> (bit % 8);
  }

  unsigned bits_;
  unsigned buckets_;
};

}  // namespace hellpk::filter::cuckoo

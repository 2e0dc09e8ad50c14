// The 128-bit key and its fields, in two formats. Both end in object 40 | domain 4.
//
//   hellpk  family 24 | parent 32                       | tick 28                     | ...
//   uuid    family 24 | parent 24, version 4, parent 2  | tick 10, variant 2, tick 18 | ...
#pragma once

#include <array>
#include <boost/endian/conversion.hpp>
#include <compare>
#include <cstdint>

namespace hellpk::key {

inline constexpr int kFamilyBits = 24;
inline constexpr int kParentBits = 32;
inline constexpr int kPrefixBits = kFamilyBits + kParentBits;
inline constexpr int kTickBits = 28;
inline constexpr int kObjectBits = 40;
inline constexpr int kDomainBits = 4;

// A UUID's version and variant, which come out of the parent field.
inline constexpr int kFixedUuidBits = 6;

enum class Format { kHellpk, kUuid };

// How many leading bits siblings share. In a UUID they include the version, but not the variant.
constexpr int prefix_bits(Format format) { return format == Format::kHellpk ? kPrefixBits : 54; }

constexpr uint64_t low_bits(int count) { return (uint64_t{1} << count) - 1; }

// A key as it is stored and sent: big-endian, with no alignment.
struct Key {
  std::array<uint8_t, 16> bytes;

  static Key from_halves(uint64_t high, uint64_t low) {
    Key key;
    boost::endian::store_big_u64(key.bytes.data(), high);
    boost::endian::store_big_u64(key.bytes.data() + 8, low);
    return key;
  }

  // Each field must fit its width. A UUID has no room for the last bits of `prefix`.
  static Key from_fields(Format format, uint64_t prefix, uint64_t tick, uint64_t object,
                         uint64_t domain) {
    const uint64_t high = prefix << (64 - kPrefixBits);
    const uint64_t tail = object << kDomainBits | domain;
    if (format == Format::kHellpk) return from_halves(high | tick >> 20, tick << 44 | tail);
    return from_halves(
        (high & ~low_bits(16)) | kVersion << 12 | (high >> 14 & 3) << 10 | tick >> 18,
        kVariant << 62 | (tick & low_bits(18)) << 44 | tail);
  }

  uint64_t high() const { return boost::endian::load_big_u64(bytes.data()); }
  uint64_t low() const { return boost::endian::load_big_u64(bytes.data() + 8); }
  unsigned __int128 value() const { return static_cast<unsigned __int128>(high()) << 64 | low(); }

  // The `width` bits that follow the first `offset`.
  uint64_t field(int offset, int width) const {
    return static_cast<uint64_t>(value() >> (128 - offset - width)) & low_bits(width);
  }

  // Any 128 bits are a hellpk.
  bool is_of(Format format) const {
    return format == Format::kHellpk || (field(48, 4) == kVersion && field(64, 2) == kVariant);
  }

  uint64_t family() const { return field(0, kFamilyBits); }
  uint64_t parent(Format format) const {
    return format == Format::kHellpk ? field(24, 32) : field(24, 24) << 2 | field(52, 2);
  }
  uint64_t tick(Format format) const {
    return format == Format::kHellpk ? field(56, 28) : field(54, 10) << 18 | field(66, 18);
  }
  uint64_t object() const { return low() >> kDomainBits & low_bits(kObjectBits); }
  uint64_t domain() const { return low() & low_bits(kDomainBits); }

  friend bool operator==(const Key& a, const Key& b) { return a.value() == b.value(); }
  friend std::strong_ordering operator<=>(const Key& a, const Key& b) {
    return a.value() <=> b.value();
  }
  friend int compare(const Key& a, const Key& b) { return (a > b) - (a < b); }

 private:
  // Of RFC 9562.
  static constexpr uint64_t kVersion = 8;
  static constexpr uint64_t kVariant = 2;
};

}  // namespace hellpk::key

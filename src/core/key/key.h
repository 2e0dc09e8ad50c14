// The 128-bit key and its fields.
//
//   gggg:ggpp:pppp:pptt:tttt:tooo:oooo:oooh
//   g 24 family   p 32 parent   t 28 tick   o 40 object   h 4 domain
#pragma once

#include <array>
#include <boost/endian/conversion.hpp>
#include <compare>
#include <cstdint>
#include <string_view>

namespace hellpk::key {

inline constexpr int kFamilyBits = 24;
inline constexpr int kParentBits = 32;
inline constexpr int kPrefixBits = kFamilyBits + kParentBits;
inline constexpr int kTickBits = 28;
inline constexpr int kObjectBits = 40;
inline constexpr int kDomainBits = 4;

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

  // Each field must fit its width.
  static Key from_fields(uint64_t prefix, uint64_t tick, uint64_t object, uint64_t domain) {
    return from_halves(prefix << (64 - kPrefixBits) | tick >> kTickBitsInLow,
                       tick << (64 - kTickBitsInLow) | object << kDomainBits | domain);
  }

  uint64_t high() const { return boost::endian::load_big_u64(bytes.data()); }
  uint64_t low() const { return boost::endian::load_big_u64(bytes.data() + 8); }
  unsigned __int128 value() const { return static_cast<unsigned __int128>(high()) << 64 | low(); }

  // The `width` bits that follow the first `offset`.
  uint64_t field(int offset, int width) const {
    return static_cast<uint64_t>(value() >> (128 - offset - width)) & low_bits(width);
  }

  uint64_t family() const { return field(0, kFamilyBits); }
  uint64_t prefix() const { return field(0, kPrefixBits); }
  uint64_t tick() const { return field(kPrefixBits, kTickBits); }
  uint64_t domain() const { return low() & low_bits(kDomainBits); }

  friend bool operator==(const Key& a, const Key& b) { return a.value() == b.value(); }
  friend std::strong_ordering operator<=>(const Key& a, const Key& b) {
    return a.value() <=> b.value();
  }
  friend int compare(const Key& a, const Key& b) { return (a > b) - (a < b); }

 private:
  static constexpr int kTickBitsInLow = 64 - kObjectBits - kDomainBits;
};

// The 56 bits that every child of `parent` begins with.
uint64_t child_prefix(const Key& parent);

// The root, with tick 0, that stands for a parent whose own key has this canonical UTF-8 text.
Key from_foreign_key(std::string_view text, uint64_t domain);

}  // namespace hellpk::key

// The fingerprint of a multiset of rows: how many there are, and the sum of their hashes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/bytes/bytes.h"

namespace hellpk::fingerprint {

// An integer modulo 2^256: one row's hash, or a sum of hashes.
struct Sum {
  static constexpr std::size_t kSize = 32;

  std::array<std::uint64_t, 4> words{};  // least significant first

  static Sum from_little_endian(std::span<const std::uint8_t, kSize> bytes);
  std::array<std::uint8_t, kSize> to_little_endian() const;

  Sum& operator+=(const Sum& other);
  Sum& operator-=(const Sum& other);
  friend bool operator==(const Sum&, const Sum&) = default;
};

// XXH3-128 of an encoded row. The two high words are zero.
Sum hash_row(Bytes encoded_row);

// A commutative group whose neutral value is the default one. The count wraps like the sum, and
// is negative after subtracting more rows than were added.
struct Fingerprint {
  static constexpr std::size_t kBinarySize = 1 + 8 + Sum::kSize;
  static constexpr std::size_t kMaxTextSize = 20 + 1 + 2 * Sum::kSize;

  std::int64_t count = 0;
  Sum sum;

  void add_row(const Sum& hash) {
    ++count;
    sum += hash;
  }

  // Hashes and adds encoded rows that lie one after another, each up to its offset in `ends`.
  void add_rows(Bytes rows, std::span<const std::size_t> ends);

  Fingerprint& operator+=(const Fingerprint& other);
  Fingerprint& operator-=(const Fingerprint& other);
  friend Fingerprint operator+(Fingerprint left, const Fingerprint& right) { return left += right; }
  friend Fingerprint operator-(Fingerprint left, const Fingerprint& right) { return left -= right; }
  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

// "COUNT:SUM", in decimal and in 64 hexadecimal digits, ending in a zero byte.
std::array<char, Fingerprint::kMaxTextSize + 1> to_text(const Fingerprint& fingerprint);

// Also takes capitals and surrounding white space.
std::optional<Fingerprint> from_text(std::string_view text);

// A format version, then the count and the sum, both big-endian.
std::array<std::uint8_t, Fingerprint::kBinarySize> to_binary(const Fingerprint& fingerprint);
std::optional<Fingerprint> from_binary(Bytes bytes);

}  // namespace hellpk::fingerprint

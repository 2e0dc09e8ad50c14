// Two variable-length integers, each with seven bits a byte and the top bit set on all but the
// last. Both are fixed by formats: LEB128, least significant first, by the row encoding and stored
// trees; VLQ, most significant first, by Negentropy and our own protocol.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/bytes/bytes.h"

namespace hellpk {

inline constexpr std::size_t kMaxLeb128Size = 10;

inline std::size_t leb128_size(std::uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

// Returns the end of what it wrote.
inline std::uint8_t* write_leb128(std::uint8_t* out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<std::uint8_t>(value | 0x80);
  *out++ = static_cast<std::uint8_t>(value);
  return out;
}

// Takes a number off the front of `bytes`. Fails if it is cut short or too long.
inline std::optional<std::uint64_t> take_leb128(Bytes& bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size() && i < kMaxLeb128Size; ++i) {
    value |= static_cast<std::uint64_t>(bytes[i] & 0x7f) << (7 * i);
    if (bytes[i] < 0x80) {
      bytes = bytes.subspan(i + 1);
      return value;
    }
  }
  return std::nullopt;
}

template <typename Out>
void put_vlq(Out& out, uint64_t value) {
  int shift = 0;
  while (shift < 63 && value >> (shift + 7) != 0) shift += 7;
  for (; shift > 0; shift -= 7) out.push_back(static_cast<char>(value >> shift | 0x80));
  out.push_back(static_cast<char>(value & 0x7f));
}

}  // namespace hellpk

// Unsigned LEB128: seven bits a byte, least significant first, the top bit set on all but the last.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace hellpk::fingerprint {

inline constexpr std::size_t kMaxVarintSize = 10;

inline std::size_t varint_size(std::uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

// Returns the end of what it wrote.
inline std::uint8_t* write_varint(std::uint8_t* out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<std::uint8_t>(value | 0x80);
  *out++ = static_cast<std::uint8_t>(value);
  return out;
}

// Takes a number off the front of `bytes`. Fails if it is cut short or too long.
inline std::optional<std::uint64_t> take_varint(std::span<const std::uint8_t>& bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size() && i < kMaxVarintSize; ++i) {
    value |= static_cast<std::uint64_t>(bytes[i] & 0x7f) << (7 * i);
    if (bytes[i] < 0x80) {
      bytes = bytes.subspan(i + 1);
      return value;
    }
  }
  return std::nullopt;
}

}  // namespace hellpk::fingerprint

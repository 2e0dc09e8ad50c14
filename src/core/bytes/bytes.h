// Borrowed bytes. Where they are compared or searched as text they are a string_view instead.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace hellpk {

using Bytes = std::span<const std::uint8_t>;

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_chars(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace hellpk

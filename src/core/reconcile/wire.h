// The pieces that messages are made of.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <string>
#include <string_view>

#include "core/bytes/varint.h"
#include "core/reconcile/item.h"

namespace hellpk::reconcile {

using Buffer = std::pmr::string;

inline void put_big_endian(Buffer& out, uint64_t value, int size) {
  while (size-- > 0) out.push_back(static_cast<char>(value >> (8 * size)));
}

inline uint64_t from_big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

inline size_t common_prefix(std::string_view a, std::string_view b) {
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
}

// Reads untrusted bytes. The first fault sticks, and every read after it yields nothing.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  Fault fault() const { return fault_; }
  bool ok() const { return fault_ == Fault::kNone; }
  std::string_view rest() const { return rest_; }

  void fail(Fault fault) {
    if (ok()) fault_ = fault;
    rest_ = {};
  }

  std::string_view bytes(uint64_t size) {
    if (size > rest_.size()) {
      fail(Fault::kTruncated);
      return {};
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint8_t byte() { return static_cast<uint8_t>(from_big_endian(bytes(1))); }

  uint64_t vlq(uint64_t most = UINT64_MAX) {
    uint64_t value = 0;
    for (uint8_t digit = 0x80; (digit & 0x80) != 0;) {
      digit = byte();
      const bool padded = value == 0 && digit == 0x80;
      if (padded || value >> 57 != 0) fail(Fault::kMalformed);
      value = value << 7 | (digit & 0x7f);
    }
    if (value > most) fail(Fault::kMalformed);
    return ok() ? value : 0;
  }

 private:
  std::string_view rest_;
  Fault fault_ = Fault::kNone;
};

}  // namespace hellpk::reconcile

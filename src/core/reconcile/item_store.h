// The storages whose monoid is the count and sum of digests, behind one interface.
#pragma once

#include <array>
#include <boost/endian/conversion.hpp>
#include <cstdint>

#include "core/fingerprint/fingerprint.h"
#include "core/reconcile/engine.h"

namespace hellpk::reconcile {

using fingerprint::Fingerprint;

// A digest is the low 16 or 32 bytes of a little-endian number.
using DigestBytes = std::array<uint8_t, kMaxDigestSize>;

inline std::string_view low_bytes(const DigestBytes& bytes, size_t size) {
  return as_chars(bytes).substr(0, size);
}

// Adds up digests word by word, and carries only at the end, which is many times faster.
class DigestTotal {
 public:
  void add(std::string_view digest) {
    const auto* const bytes = reinterpret_cast<const unsigned char*>(digest.data());
    ++count_;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      if (8 * i < digest.size()) lanes_[i] += boost::endian::load_little_u64(bytes + 8 * i);
    }
  }

  Fingerprint total() const {
    const auto low = [&](int i) { return static_cast<uint64_t>(lanes_[i]); };
    const auto carry = [&](int i) { return static_cast<uint64_t>(lanes_[i] >> 64); };
    return Fingerprint{count_, {{low(0), low(1), low(2), low(3)}}} +
           Fingerprint{0, {{0, carry(0), carry(1), carry(2)}}};
  }

 private:
  int64_t count_ = 0;
  std::array<unsigned __int128, 4> lanes_{};
};

// See the Storage concept.
class ItemStore {
 public:
  struct Position {
    Fingerprint before;
    // Where a SortedStore finds the next item.
    uint32_t checkpoint = 0;
    uint32_t chunk = 0;
    uint32_t offset = 0;

    uint64_t rank() const { return before.count; }
  };

  static Position begin() { return {}; }
  virtual Position end() = 0;
  virtual bool can_order(std::string_view key) = 0;
  virtual int compare(std::string_view a, std::string_view b) = 0;
  virtual Position seek(const Position& from, std::string_view key) = 0;
  virtual Item next(Position& at, const Position& to) = 0;
  virtual Cut<Position> cut(const Position& from, const Position& to, uint64_t rank) = 0;
  static Fingerprint summarize(const Position& from, const Position& to) {
    return to.before - from.before;
  }

  // Any two stores can agree on the order of the keys' bytes, and need no whole key for a bound.
  virtual bool is_in_byte_order() const = 0;
  // The same items in that order. This store is of no more use, unless it is the result.
  virtual ItemStore& in_byte_order() = 0;
  // Whether so much has been read piecemeal that in_byte_order() would be the faster way on.
  virtual bool is_overworked() const { return false; }

 protected:
  ~ItemStore() = default;
};

}  // namespace hellpk::reconcile

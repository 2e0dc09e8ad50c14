// What a kind of filter provides. Everything else is common to all kinds.
#pragma once

#include <cstdint>
#include <span>

#include "core/filter/hash.h"
#include "core/filter/page.h"

namespace hellpk::filter {

// A row's address, 48 bits wide.
using Row = uint64_t;
inline constexpr Row kNoRow = 0;

struct Entry {
  uint64_t hash;
  Row row;
};

// The dimensions of one filter: a run of groups, of which a key's hash picks one.
struct Shape {
  uint32_t groups;
  uint16_t capacity;  // keys per group at which the filter has the rate it was sized for
  uint8_t pages_per_group;
  uint8_t fingerprint_bits;  // zero for a kind without fingerprints

  uint64_t pages() const { return uint64_t{groups} * pages_per_group; }
  uint64_t total_capacity() const { return uint64_t{groups} * capacity; }
  uint32_t group_of(uint64_t hash) const { return scale(hash, groups); }
  // Picks one of `places` within the group, by the bits that choosing the group left over.
  uint32_t place_of(uint64_t hash, uint32_t places) const { return scale(hash * groups, places); }
  // Groups fill unevenly, so each takes a little more than its share.
  unsigned group_limit() const { return capacity + capacity / 28U; }
};

// Says whether a row is gone for good.
struct RowTest {
  bool (*is_dead)(Row row, void* context);
  void* context;
};

struct Kind {
  const char* name;
  // The room to leave in a filter that is built for a known number of keys.
  double headroom;
  // How full the other groups must be, for one that refuses a key to show that the filter is full.
  double full_load;
  // The most entries that one key takes up, however many rows have it.
  unsigned max_copies;

  // The shape of a single group that has at most this false-positive rate when at capacity.
  Shape (*shape_for)(double rate);

  // Asks the first page of the key's group. One verifies what it reads; the other trusts it.
  bool (*may_contain)(const Shape& shape, const Page& page, uint64_t hash);
  bool (*body_may_contain)(const Shape& shape, const Body& body, uint64_t hash);

  // Returns whether the group now answers "maybe" to the key; if not, it has lost nothing. With
  // `force` it always does, at the price of its rate.
  bool (*insert)(const Shape& shape, Group& group, Entry entry, bool force);

  // The chance that an absent key passes this first page.
  double (*false_positive_rate)(const Shape& shape, const Page& page);

  // Null for a kind that cannot forget. The first fills `slots` (of kMaxSlots) with the places of
  // dead rows and returns how many; the second empties them.
  unsigned (*find_dead)(const Shape& shape, Group& group, RowTest test, uint16_t* slots);
  void (*erase)(const Shape& shape, Group& group, std::span<const uint16_t> slots);

  bool forgets() const { return erase != nullptr; }
};

inline constexpr unsigned kMaxSlots = 8192;

}  // namespace hellpk::filter

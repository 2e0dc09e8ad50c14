#include "core/filter/cuckoo.h"

#include <algorithm>
#include <bitset>
#include <optional>

#include "core/filter/cuckoo_buckets.h"

namespace hellpk::filter::cuckoo {
namespace {

constexpr double kLoad = 0.92;
constexpr unsigned kMaxSearchedBuckets = 256;

// Slot by slot access to a group. Once anything it reads is damaged it writes nothing more, and the
// caller saturates the group.
class Slots {
 public:
  Slots(const Shape& shape, Group& group) : geometry(shape), group_(group) {}

  const Geometry geometry;

  bool damaged() const { return damaged_; }

  Bucket bucket(unsigned number) {
    const Body* body = read(0, geometry.offset_of(number), geometry.bucket_bytes());
    return body == nullptr ? Bucket{} : geometry.unpack(*body, number);
  }

  Row row(unsigned slot) {
    const unsigned offset = Geometry::row_offset(slot);
    Row bytes = 0;
    if (const Body* body = read(Geometry::row_page(slot), offset, kRowBytes)) {
      std::memcpy(&bytes, &(*body)[offset], kRowBytes);
    }
    return little_endian(bytes);
  }

  // Fills a slot. If the entry comes from another bucket's slot, the same write empties that one.
  void put(unsigned slot, uint32_t fingerprint, Row address, std::optional<unsigned> from = {}) {
    Counts counts = group_.front().counts;
    if (!from) {
      ++counts.keys;
      counts.pinned += address == kNoRow;
    }
    const Row bytes = little_endian(address);
    PackedBucket target;
    PackedBucket source;
    const std::array patches{row_patch(slot, bytes), bucket_patch(slot, fingerprint, target),
                             from ? bucket_patch(*from, 0, source) : Patch{}};
    write(std::span(patches).first(from ? 3 : 2), counts);
  }

  // For a slot that is not pinned. Its address stays behind, meaningless.
  void clear(unsigned slot) {
    Counts counts = group_.front().counts;
    --counts.keys;
    PackedBucket packed;
    write(std::array{bucket_patch(slot, 0, packed)}, counts);
  }

  void pin(unsigned slot) {
    if (row(slot) == kNoRow) return;
    Counts counts = group_.front().counts;
    ++counts.pinned;
    write(std::array{row_patch(slot, kNoRow)}, counts);
  }

 private:
  const Body* read(unsigned page, unsigned offset, unsigned size) {
    const Body* body = group_.read(page, offset, size);
    damaged_ |= body == nullptr;
    return body;
  }

  Patch bucket_patch(unsigned slot, uint32_t fingerprint, PackedBucket& packed) {
    Bucket changed = bucket(slot / kSlots);
    changed[slot % kSlots] = fingerprint;
    packed = geometry.pack(changed);
    return {0, geometry.offset_of(slot / kSlots), geometry.bucket_bytes(), packed.data()};
  }

  Patch row_patch(unsigned slot, const Row& bytes) {
    const Patch patch{Geometry::row_page(slot), Geometry::row_offset(slot), kRowBytes, &bytes};
    read(patch.page, patch.offset, patch.size);
    return patch;
  }

  void write(std::span<const Patch> patches, Counts counts) {
    if (!damaged_) group_.write(patches, counts);
  }

  Group& group_;
  bool damaged_ = false;
};

// The slots of a key's buckets that hold its fingerprint.
struct Copies {
  std::array<unsigned, 2 * kSlots> slots;
  unsigned count = 0;

  Copies(Slots& group, const Home& home) {
    for (const unsigned number : home.buckets) {
      const Bucket bucket = group.bucket(number);
      for (unsigned position = 0; position < kSlots; ++position) {
        if (bucket[position] == home.fingerprint) slots[count++] = number * kSlots + position;
      }
      if (home.buckets[0] == home.buckets[1]) break;
    }
  }

  // Pins the first before dropping the others, so that no crash loses a row.
  void merge(Slots& group) const {
    group.pin(slots[0]);
    for (unsigned copy = 1; copy < count; ++copy) {
      if (group.row(slots[copy]) != kNoRow) group.clear(slots[copy]);
    }
  }
};

// Returns an empty slot in one of the key's buckets. It finds a whole chain of moves first, breadth
// first, and makes them from the far end, so no entry is ever without a slot.
std::optional<unsigned> make_room(Slots& group, const Home& home) {
  struct Step {
    unsigned bucket;
    int previous;       // the step whose bucket an entry would leave for this one, or -1
    unsigned position;  // of that entry
  };
  std::array<Step, kMaxSearchedBuckets> steps;
  std::bitset<kMaxSlots / kSlots> seen;
  unsigned count = 0;
  const auto visit = [&](Step step) {
    if (count == steps.size() || seen[step.bucket]) return;
    seen[step.bucket] = true;
    steps[count++] = step;
  };
  // The emptier bucket first: even buckets put off the need to move anything.
  const auto vacancies = [&](unsigned side) {
    return std::ranges::count(group.bucket(home.buckets[side]), 0U);
  };
  const unsigned first = vacancies(1) > vacancies(0);
  visit({home.buckets[first], -1, 0});
  visit({home.buckets[1 - first], -1, 0});

  for (unsigned next = 0; next < count; ++next) {
    const Bucket bucket = group.bucket(steps[next].bucket);
    const unsigned vacant = std::ranges::find(bucket, 0U) - bucket.begin();
    if (vacant == kSlots) {
      for (unsigned position = 0; position < kSlots; ++position) {
        visit({group.geometry.other_bucket(steps[next].bucket, bucket[position]),
               static_cast<int>(next), position});
      }
      continue;
    }
    unsigned hole = steps[next].bucket * kSlots + vacant;
    for (Step step = steps[next]; step.previous >= 0; step = steps[step.previous]) {
      const unsigned source = steps[step.previous].bucket;
      const unsigned from = source * kSlots + step.position;
      group.put(hole, group.bucket(source)[step.position], group.row(from), from);
      hole = from;
    }
    return hole;
  }
  return std::nullopt;
}

// Frees slots in the key's buckets by merging the entries of other keys that have several.
void merge_neighbours(Slots& group, const Home& home) {
  for (const unsigned number : home.buckets) {
    for (const uint32_t fingerprint : group.bucket(number)) {
      if (fingerprint == 0) continue;
      const unsigned other = group.geometry.other_bucket(number, fingerprint);
      const Copies copies(group, {fingerprint, {number, other}});
      if (copies.count > 1) copies.merge(group);
    }
  }
}

bool place(Slots& group, const Home& home, Row row) {
  const std::optional<unsigned> slot = make_room(group, home);
  if (slot) group.put(*slot, home.fingerprint, row);
  return slot.has_value();
}

bool try_insert(Slots& group, const Home& home, Row row, bool has_room, bool force) {
  const Copies copies(group, home);
  for (unsigned copy = 0; copy < copies.count; ++copy) {
    const Row stored = group.row(copies.slots[copy]);
    if (stored == row || stored == kNoRow) return true;
  }
  if ((has_room || force) && place(group, home, row)) return true;
  // A larger filter would not help a key that crowds itself out.
  if (copies.count >= (force ? 1 : kSlots)) {
    Copies(group, home).merge(group);
    return true;
  }
  if (!force) return false;
  merge_neighbours(group, home);
  return place(group, home, row);
}

bool insert(const Shape& shape, Group& group, Entry entry, bool force) {
  Slots slots(shape, group);
  const bool has_room = group.front().counts.keys < shape.group_limit();
  const bool inserted =
      try_insert(slots, slots.geometry.home_of(shape, entry.hash), entry.row, has_room, force);
  if (!slots.damaged() && (inserted || !force)) return inserted;
  group.saturate();
  return true;
}

Shape shape_for(double rate) {
  unsigned bits = kMinBits;
  while (bits < kMaxBits && 2 * kSlots * kLoad / ((1U << bits) - 1) > rate) bits += 2;
  // A page of addresses is not worth adding for the last few buckets.
  const unsigned row_pages =
      (Geometry::buckets_that_fit(bits) + kBucketsPerRowPage - 16) / kBucketsPerRowPage;
  Shape shape{1, 0, static_cast<uint8_t>(1 + row_pages), static_cast<uint8_t>(bits)};
  shape.capacity = static_cast<uint16_t>(Geometry(shape).buckets() * kSlots * kLoad);
  return shape;
}

bool body_may_contain(const Shape& shape, const Body& body, uint64_t hash) {
  const Geometry geometry(shape);
  return geometry.contains(body, geometry.home_of(shape, hash));
}

bool may_contain(const Shape& shape, const Page& page, uint64_t hash) {
  const Geometry geometry(shape);
  const Home home = geometry.home_of(shape, hash);
  const auto intact = [&](unsigned bucket) {
    return page.intact(geometry.offset_of(bucket), geometry.bucket_bytes());
  };
  return geometry.contains(page.body, home) || !std::ranges::all_of(home.buckets, intact);
}

double false_positive_rate(const Shape& shape, const Page& page) {
  const Geometry geometry(shape);
  return 2.0 * page.counts.keys / geometry.buckets() / geometry.fingerprints();
}

// A damaged bucket reads as empty and a damaged address as pinned, so neither is ever deleted.
unsigned find_dead(const Shape& shape, Group& group, RowTest test, uint16_t* dead) {
  Slots slots(shape, group);
  unsigned count = 0;
  for (unsigned number = 0; number < slots.geometry.buckets(); ++number) {
    const Bucket bucket = slots.bucket(number);
    for (unsigned position = 0; position < kSlots; ++position) {
      const unsigned slot = number * kSlots + position;
      const Row row = bucket[position] == 0 ? kNoRow : slots.row(slot);
      if (row != kNoRow && test.is_dead(row, test.context)) dead[count++] = slot;
    }
  }
  return count;
}

void erase(const Shape& shape, Group& group, std::span<const uint16_t> dead) {
  Slots slots(shape, group);
  for (const unsigned slot : dead) slots.clear(slot);
}

}  // namespace

constinit const Kind kKind{
    .name = "cuckoo",
    .headroom = 1.05,
    .full_load = 0.5,
    .max_copies = 2 * kSlots,
    .shape_for = shape_for,
    .may_contain = may_contain,
    .body_may_contain = body_may_contain,
    .insert = insert,
    .false_positive_rate = false_positive_rate,
    .find_dead = find_dead,
    .erase = erase,
};

}  // namespace hellpk::filter::cuckoo

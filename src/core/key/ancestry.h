// What follows from a parent: which keys can belong under it, or in its family.
#pragma once

#include <string_view>

#include "core/key/key.h"

namespace hellpk::key {

enum class Kinship { kParent, kFamily };

// Inclusive at both ends.
struct Range {
  Key first;
  Key last;

  bool contains(const Key& key) const { return first <= key && key <= last; }
};

// The family and parent fields of every child of `parent`, as Key::from_fields() takes them.
uint64_t child_prefix(Format format, const Key& parent);

// The bits of a key's upper half that vary within a range. All of its lower half does.
constexpr uint64_t varying_bits(Format format, Kinship kinship) {
  return low_bits(64 - (kinship == Kinship::kParent ? prefix_bits(format) : kFamilyBits));
}

// Unrelated keys can share a prefix, so the range may hold strangers too.
Range range_of(Format format, Kinship kinship, const Key& relative);

// Whether the key is of the format and, if there is a relative, within its range.
inline bool fits(Format format, Kinship kinship, const Key& key, const Key* relative) {
  return key.is_of(format) &&
         (relative == nullptr || range_of(format, kinship, *relative).contains(key));
}

// The root, with tick 0, that stands for a parent whose own key has this canonical UTF-8 text.
Key from_foreign_key(Format format, std::string_view text, uint64_t domain);
Key from_foreign_uuid(Format format, const Key& uuid, uint64_t domain);

// The child, with tick 0, that this UTF-8 name stands for.
Key named_child(Format format, const Key& parent, std::string_view name, uint64_t domain);

}  // namespace hellpk::key

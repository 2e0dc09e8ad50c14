#include "core/key/key.h"

#include <xxhash.h>

namespace hellpk::key {

uint64_t child_prefix(const Key& parent) {
  const uint64_t hash = XXH3_64bits(parent.bytes.data(), parent.bytes.size());
  return parent.family() << kParentBits | hash >> (64 - kParentBits);
}

Key from_foreign_key(std::string_view text, uint64_t domain) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return Key::from_fields(hash.high64 >> (64 - kPrefixBits), 0, hash.low64 & low_bits(kObjectBits),
                          domain);
}

}  // namespace hellpk::key

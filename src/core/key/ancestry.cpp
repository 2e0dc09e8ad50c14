#include "core/key/ancestry.h"

#include <xxhash.h>

#include <charconv>
#include <optional>

#include "core/key/text.h"

namespace hellpk::key {
namespace {

uint64_t hash_of(const Key& key) { return XXH3_64bits(key.bytes.data(), key.bytes.size()); }

// A UUID of another version has no family field (version 7 begins with its time), so it is replaced
// by the root that stands for it.
Key as_parent(Format format, const Key& parent) {
  return parent.is_of(format) ? parent : from_foreign_uuid(format, parent, 0);
}

// The number that the text is the canonical form of, if it fits the family field.
std::optional<uint64_t> small_integer(std::string_view text) {
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool canonical = error == std::errc{} && end == text.data() + text.size() &&
                         (text.size() == 1 || text.front() != '0');
  return canonical && value <= low_bits(kFamilyBits) ? std::optional(value) : std::nullopt;
}

Key root_for(Format format, XXH128_hash_t hash, std::optional<uint64_t> family, uint64_t domain) {
  uint64_t prefix = hash.high64 >> (64 - kPrefixBits);
  if (family) prefix = *family << kParentBits | (prefix & low_bits(kParentBits));
  return Key::from_fields(format, prefix, 0, hash.low64 & low_bits(kObjectBits), domain);
}

}  // namespace

uint64_t child_prefix(Format format, const Key& parent) {
  const Key key = as_parent(format, parent);
  const uint64_t prefix = key.family() << kParentBits | hash_of(key) >> (64 - kParentBits);
  // Parents whose children share a range must look alike to the generator, or it could repeat a
  // key.
  return format == Format::kUuid ? prefix & ~low_bits(kFixedUuidBits) : prefix;
}

Range range_of(Format format, Kinship kinship, const Key& relative) {
  const uint64_t varying = varying_bits(format, kinship);
  const uint64_t high = Key::from_fields(format, child_prefix(format, relative), 0, 0, 0).high();
  return {Key::from_halves(high & ~varying, 0), Key::from_halves(high | varying, UINT64_MAX)};
}

// Among 100,000 hashes some 600 share a family, and then read each other's pages. Tenants are
// mostly numbered from 1, so the newer format takes such a number as the family.
Key from_foreign_key(Format format, std::string_view text, uint64_t domain) {
  return root_for(format, XXH3_128bits(text.data(), text.size()),
                  format == Format::kUuid ? small_integer(text) : std::nullopt, domain);
}

// In the newer format this is worked out for each child and each check, so it spares the text.
[[gnu::flatten]] Key from_foreign_uuid(Format format, const Key& uuid, uint64_t domain) {
  if (format == Format::kUuid)
    return root_for(format, XXH3_128bits(uuid.bytes.data(), uuid.bytes.size()), {}, domain);
  const auto text = uuid_text(uuid);
  return from_foreign_key(format, {text.data(), text.size()}, domain);
}

// The seed tells apart the children of two parents that share a prefix.
Key named_child(Format format, const Key& parent, std::string_view name, uint64_t domain) {
  const Key key = as_parent(format, parent);
  const uint64_t hash = XXH3_64bits_withSeed(name.data(), name.size(), hash_of(key));
  return Key::from_fields(format, child_prefix(format, key), 0, hash & low_bits(kObjectBits),
                          domain);
}

}  // namespace hellpk::key

#include "core/key/generator.h"

#include <xxhash.h>

#include "core/key/ancestry.h"

namespace hellpk::key {

Key Generator::root(Format format, uint64_t tick, uint64_t domain) {
  const std::array input{secret_[0] + made_++, secret_[1]};
  const XXH128_hash_t random = XXH3_128bits_withSeed(input.data(), sizeof input, secret_[2]);
  return Key::from_fields(format, random.high64 & low_bits(kPrefixBits), tick,
                          random.low64 & low_bits(kObjectBits), domain);
}

Key Generator::child(Format format, const Key& parent, uint64_t tick, uint64_t domain) {
  const uint64_t prefix = child_prefix(format, parent);
  const std::array input{secret_[0] ^ prefix, secret_[1] ^ tick};
  const uint64_t start = XXH3_64bits_withSeed(input.data(), sizeof input, secret_[2]) % kCapacity;
  return Key::from_fields(format, prefix, tick, start + made_++, domain);
}

}  // namespace hellpk::key

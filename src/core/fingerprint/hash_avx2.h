// XXH3-128 once more, compiled for AVX2. The result is the same, and long rows take less time.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hellpk::fingerprint {

struct Hash128 {
  std::uint64_t low;
  std::uint64_t high;
};

// REQUIRES: a CPU with AVX2. Defined only for x86-64.
Hash128 hash_with_avx2(const void* bytes, std::size_t size);

}  // namespace hellpk::fingerprint

#include "core/fingerprint/hash_avx2.h"

#ifdef __x86_64__

// xxHash chooses its instructions once for a file. Use no inline function here that other files
// share: the linker could keep this copy. Clang lacks the pragma, and compiles the plain code.
#ifndef __clang__
#include <immintrin.h>
#pragma GCC target("avx2")
#define XXH_VECTOR 2  // XXH_AVX2
#endif
#include <xxhash.h>

namespace hellpk::fingerprint {

Hash128 hash_with_avx2(const void* bytes, std::size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(bytes, size);
  return {hash.low64, hash.high64};
}

}  // namespace hellpk::fingerprint

#endif

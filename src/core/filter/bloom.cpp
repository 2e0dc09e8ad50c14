#include "core/filter/bloom.h"

#include <bit>
#include <cmath>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace hellpk::filter::bloom {
namespace {

constexpr unsigned kWords = 8;
using Block = std::array<uint32_t, kWords>;

// One odd multiplier per word, as in the Parquet format's filter.
constexpr Block kSalts{0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                       0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};

Block load(const uint8_t* bytes) {
  Block block;
  std::memcpy(block.data(), bytes, sizeof block);
  return block;
}

uint32_t bit_in_word(uint32_t key, unsigned word) { return 1U << ((key * kSalts[word]) >> 27); }

bool test_portable(const uint8_t* bytes, uint32_t key) {
  const Block block = load(bytes);
  uint32_t missing = 0;
  for (unsigned word = 0; word < kWords; ++word) missing |= bit_in_word(key, word) & ~block[word];
  return missing == 0;
}

bool add_portable(const uint8_t* bytes, uint32_t key, uint8_t* result) {
  const Block before = load(bytes);
  Block after = before;
  for (unsigned word = 0; word < kWords; ++word) after[word] |= bit_in_word(key, word);
  std::memcpy(result, after.data(), sizeof after);
  return after != before;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] __m256i load_avx2(const void* bytes) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(bytes));
}

[[gnu::target("avx2")]] __m256i mask_avx2(uint32_t key) {
  const __m256i products =
      _mm256_mullo_epi32(_mm256_set1_epi32(static_cast<int>(key)), load_avx2(kSalts.data()));
  return _mm256_sllv_epi32(_mm256_set1_epi32(1), _mm256_srli_epi32(products, 27));
}

[[gnu::target("avx2")]] bool test_avx2(const uint8_t* bytes, uint32_t key) {
  return _mm256_testc_si256(load_avx2(bytes), mask_avx2(key)) != 0;
}

[[gnu::target("avx2")]] bool add_avx2(const uint8_t* bytes, uint32_t key, uint8_t* result) {
  const __m256i block = load_avx2(bytes);
  const __m256i mask = mask_avx2(key);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(result), _mm256_or_si256(block, mask));
  return _mm256_testc_si256(block, mask) == 0;
}
#endif

const BlockCode code = best_code();

unsigned offset_of(const Shape& shape, uint64_t hash) {
  return shape.place_of(hash, kChunks) * kChunkBytes;
}

Shape shape_for(double rate) {
  double fits = 0;
  double too_many = 128;
  while (too_many - fits > 0.002) {
    const double middle = (fits + too_many) / 2;
    (rate_at(middle) <= rate ? fits : too_many) = middle;
  }
  return {1, static_cast<uint16_t>(fits * kChunks), 1, 0};
}

bool body_may_contain(const Shape& shape, const Body& body, uint64_t hash) {
  return code.test(&body[offset_of(shape, hash)], static_cast<uint32_t>(hash));
}

bool may_contain(const Shape& shape, const Page& page, uint64_t hash) {
  return !page.intact(offset_of(shape, hash), kChunkBytes) ||
         body_may_contain(shape, page.body, hash);
}

bool insert(const Shape& shape, Group& group, Entry entry, bool force) {
  const unsigned offset = offset_of(shape, entry.hash);
  const Body* body = group.read(0, offset, kChunkBytes);
  if (body == nullptr) {
    group.saturate();
    return true;
  }

  // A key that sets no bit is not counted, so repeats never fill the filter.
  uint8_t block[kChunkBytes];
  if (!code.add(&(*body)[offset], static_cast<uint32_t>(entry.hash), block)) return true;
  Counts counts = group.front().counts;
  if (counts.keys >= shape.group_limit() && !force) return false;
  if (counts.keys < UINT16_MAX) ++counts.keys;
  const Patch patch{0, offset, kChunkBytes, block};
  group.write({&patch, 1}, counts);
  return true;
}

double false_positive_rate(const Shape&, const Page& page) {
  double sum = 0;
  for (unsigned offset = 0; offset < kBodyBytes; offset += kChunkBytes) {
    double chance = 1;
    for (const uint32_t word : load(&page.body[offset])) chance *= std::popcount(word) / 32.0;
    sum += chance;
  }
  return sum / kChunks;
}

}  // namespace

constinit const BlockCode kPortableCode{test_portable, add_portable};

BlockCode best_code() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2")) return {test_avx2, add_avx2};
#endif
  return kPortableCode;
}

// The number of keys in a block is Poisson-distributed, and crowded blocks dominate the sum.
double rate_at(double keys_per_block) {
  double rate = 0;
  double chance_of_count = std::exp(-keys_per_block);
  double bit_clear = 1;
  for (int count = 1; count < 3 * keys_per_block + 40; ++count) {
    chance_of_count *= keys_per_block / count;
    bit_clear *= 31.0 / 32;
    rate += chance_of_count * std::pow(1 - bit_clear, kWords);
  }
  return rate;
}

constinit const Kind kKind{
    .name = "bloom",
    .headroom = 1.07,
    .full_load = 0.97,
    .max_copies = 1,
    .shape_for = shape_for,
    .may_contain = may_contain,
    .body_may_contain = body_may_contain,
    .insert = insert,
    .false_positive_rate = false_positive_rate,
    .find_dead = nullptr,
    .erase = nullptr,
};

}  // namespace hellpk::filter::bloom

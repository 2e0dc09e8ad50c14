#include "core/fingerprint/fingerprint.h"

#include <xxhash.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <cinttypes>
#include <cstdio>

#include "core/fingerprint/hash_avx2.h"

namespace hellpk::fingerprint {
namespace {

using boost::multiprecision::uint128_t;

constexpr std::uint8_t kBinaryVersion = 1;
constexpr std::size_t kWordCount = std::tuple_size_v<decltype(Sum::words)>;
constexpr std::size_t kWordDigits = 16;

// A sum is worked on in halves, which Boost keeps in registers. Its 256-bit type goes through
// memory and would take a tenth of a scan's time.
uint128_t half_of(const Sum& sum, std::size_t half) {
  return uint128_t{sum.words[2 * half + 1]} << 64 | sum.words[2 * half];
}

void set_half(Sum& sum, std::size_t half, const uint128_t& value) {
  sum.words[2 * half] = static_cast<std::uint64_t>(value & UINT64_MAX);
  sum.words[2 * half + 1] = static_cast<std::uint64_t>(value >> 64);
}

template <typename Integer>
bool parse_whole(std::string_view text, Integer& value, int base) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc{} && end == text.end();
}

}  // namespace

Sum Sum::from_little_endian(std::span<const std::uint8_t, kSize> bytes) {
  Sum sum;
  for (std::size_t i = 0; i < kWordCount; ++i) {
    sum.words[i] = boost::endian::load_little_u64(&bytes[8 * i]);
  }
  return sum;
}

std::array<std::uint8_t, Sum::kSize> Sum::to_little_endian() const {
  std::array<std::uint8_t, kSize> bytes;
  for (std::size_t i = 0; i < kWordCount; ++i) {
    boost::endian::store_little_u64(&bytes[8 * i], words[i]);
  }
  return bytes;
}

[[gnu::flatten]] Sum& Sum::operator+=(const Sum& other) {
  const uint128_t low = half_of(*this, 0) + half_of(other, 0);
  const unsigned carry = low < half_of(other, 0);
  set_half(*this, 1, half_of(*this, 1) + half_of(other, 1) + carry);
  set_half(*this, 0, low);
  return *this;
}

[[gnu::flatten]] Sum& Sum::operator-=(const Sum& other) {
  const unsigned borrow = half_of(*this, 0) < half_of(other, 0);
  set_half(*this, 1, half_of(*this, 1) - half_of(other, 1) - borrow);
  set_half(*this, 0, half_of(*this, 0) - half_of(other, 0));
  return *this;
}

Sum hash_row(Bytes encoded_row) {
#ifdef __x86_64__
  // XXH3 uses no vectors for shorter input.
  if (encoded_row.size() > 240 && __builtin_cpu_supports("avx2")) [[unlikely]] {
    const Hash128 hash = hash_with_avx2(encoded_row.data(), encoded_row.size());
    return {{hash.low, hash.high, 0, 0}};
  }
#endif
  const XXH128_hash_t hash = XXH3_128bits(encoded_row.data(), encoded_row.size());
  return {{hash.low64, hash.high64, 0, 0}};
}

[[gnu::flatten]] void Fingerprint::add_rows(Bytes rows, std::span<const std::size_t> ends) {
  // Each word of the hashes has a sum of its own, so that carries are passed on only once.
  uint128_t low = 0;
  uint128_t high = 0;
  std::size_t start = 0;
  for (const std::size_t end : ends) {
    const Sum hash = hash_row(rows.subspan(start, end - start));
    low += hash.words[0];
    high += hash.words[1];
    start = end;
  }
  high += low >> 64;
  const auto word = [](const uint128_t& value) {
    return static_cast<std::uint64_t>(value & UINT64_MAX);
  };
  *this += {std::ssize(ends), {{word(low), word(high), word(high >> 64), 0}}};
}

Fingerprint& Fingerprint::operator+=(const Fingerprint& other) {
  __builtin_add_overflow(count, other.count, &count);
  sum += other.sum;
  return *this;
}

Fingerprint& Fingerprint::operator-=(const Fingerprint& other) {
  __builtin_sub_overflow(count, other.count, &count);
  sum -= other.sum;
  return *this;
}

std::array<char, Fingerprint::kMaxTextSize + 1> to_text(const Fingerprint& fingerprint) {
  const auto& words = fingerprint.sum.words;
  std::array<char, Fingerprint::kMaxTextSize + 1> text;
  std::snprintf(text.data(), text.size(),
                "%" PRId64 ":%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64,
                fingerprint.count, words[3], words[2], words[1], words[0]);
  return text;
}

std::optional<Fingerprint> from_text(std::string_view text) {
  constexpr std::string_view kWhiteSpace = " \t\n\r\f\v";
  text = text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));

  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || text.size() - colon - 1 != kWordCount * kWordDigits) {
    return std::nullopt;
  }
  Fingerprint result;
  if (!parse_whole(text.substr(0, colon), result.count, 10)) return std::nullopt;
  for (std::size_t i = 0; i < kWordCount; ++i) {
    const std::string_view digits = text.substr(text.size() - (i + 1) * kWordDigits, kWordDigits);
    if (!parse_whole(digits, result.sum.words[i], 16)) return std::nullopt;
  }
  return result;
}

std::array<std::uint8_t, Fingerprint::kBinarySize> to_binary(const Fingerprint& fingerprint) {
  std::array<std::uint8_t, Fingerprint::kBinarySize> bytes{kBinaryVersion};
  boost::endian::store_big_s64(&bytes[1], fingerprint.count);
  const auto sum = fingerprint.sum.to_little_endian();
  std::copy(sum.begin(), sum.end(), bytes.rbegin());
  return bytes;
}

std::optional<Fingerprint> from_binary(Bytes bytes) {
  if (bytes.size() != Fingerprint::kBinarySize || bytes[0] != kBinaryVersion) return std::nullopt;
  std::array<std::uint8_t, Sum::kSize> sum;
  std::copy_n(bytes.rbegin(), sum.size(), sum.begin());
  return Fingerprint{boost::endian::load_big_s64(&bytes[1]), Sum::from_little_endian(sum)};
}

}  // namespace hellpk::fingerprint

#include "core/fingerprint/fingerprint.h"

#include <gtest/gtest.h>
#include <xxhash.h>

#include <random>
#include <string>
#include <vector>

#include "core/bytes/varint.h"

namespace hellpk::fingerprint {
namespace {

// Words of all zeros or all ones are common, so that carries run far.
Fingerprint random_fingerprint(std::mt19937_64& random) {
  Fingerprint value{static_cast<std::int64_t>(random()), {}};
  for (auto& word : value.sum.words) {
    const std::uint64_t choices[] = {0, ~std::uint64_t{0}, random()};
    word = choices[random() % 3];
  }
  return value;
}

TEST(Fingerprint, AddsAsSchoolbookArithmeticDoesAndSubtractsBack) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 5000; ++round) {
    const Fingerprint left = random_fingerprint(random);
    const Fingerprint right = random_fingerprint(random);
    auto expected = left.sum.to_little_endian();
    unsigned carry = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      carry += expected[i] + right.sum.to_little_endian()[i];
      expected[i] = carry & 0xff;
      carry >>= 8;
    }
    ASSERT_EQ((left + right).sum, Sum::from_little_endian(expected));
    ASSERT_EQ(left - right + right, left);
  }
}

TEST(Fingerprint, SurvivesTextAndBinary) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 1000; ++round) {
    const Fingerprint value = random_fingerprint(random);
    ASSERT_EQ(from_text(to_text(value).data()), value);
    ASSERT_EQ(from_binary(to_binary(value)), value);
  }
  const Fingerprint longest{INT64_MIN, {}};
  EXPECT_EQ(from_text(to_text(longest).data()), longest);
}

TEST(Fingerprint, RefusesMalformedInput) {
  const std::string digits(64, '0');
  for (const std::string& text :
       {std::string(), std::string(" "), digits, ":" + digits, "1:" + digits + "0", "1 :" + digits,
        "1:-" + digits.substr(1), "9223372036854775808:" + digits}) {
    EXPECT_EQ(from_text(text), std::nullopt) << text;
  }
  auto bytes = to_binary({});
  EXPECT_EQ(from_binary(Bytes(bytes).first(40)), std::nullopt);
  bytes[0] = 2;
  EXPECT_EQ(from_binary(bytes), std::nullopt);
}

TEST(Fingerprint, HashesWithXxh3) {
  EXPECT_EQ(hash_row({}), (Sum{{0x6001c324468d497f, 0x99aa06d3014798d8, 0, 0}}));
}

TEST(Fingerprint, HashesRowsOfAnyLengthAsThePlainCodeDoes) {
  std::mt19937_64 random(4);
  std::vector<std::uint8_t> row;
  while (row.size() < 2500) {
    row.push_back(static_cast<std::uint8_t>(random()));
    const Bytes unaligned = Bytes(row).subspan(1);
    const XXH128_hash_t plain = XXH3_128bits(unaligned.data(), unaligned.size());
    ASSERT_EQ(hash_row(unaligned), (Sum{{plain.low64, plain.high64, 0, 0}})) << unaligned.size();
  }
}

TEST(Fingerprint, AddsABatchAsItAddsEachRow) {
  std::mt19937_64 random(3);
  std::vector<std::uint8_t> rows;
  std::vector<std::size_t> ends;
  Fingerprint batched = random_fingerprint(random);
  Fingerprint expected = batched;
  for (std::size_t size = 0; size < 300; ++size) {
    for (std::size_t i = 0; i < size; ++i) rows.push_back(static_cast<std::uint8_t>(random()));
    ends.push_back(rows.size());
    expected.add_row(hash_row(Bytes(rows).last(size)));
  }
  batched.add_rows({}, {});
  batched.add_rows(rows, ends);
  EXPECT_EQ(batched, expected);
}

TEST(FingerprintVarint, RoundTripsAndNoticesTruncation) {
  for (int bits = 0; bits < 64; ++bits) {
    for (const std::uint64_t value : {(std::uint64_t{1} << bits) - 1, std::uint64_t{1} << bits}) {
      std::uint8_t buffer[kMaxLeb128Size];
      Bytes written(buffer, write_leb128(buffer, value));
      ASSERT_EQ(written.size(), leb128_size(value));
      Bytes cut = written.first(written.size() - 1);
      ASSERT_EQ(take_leb128(cut), std::nullopt);
      ASSERT_EQ(take_leb128(written), value);
      ASSERT_TRUE(written.empty());
    }
  }
}

}  // namespace
}  // namespace hellpk::fingerprint

#include "core/key/key.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "core/key/ancestry.h"
#include "core/key/generator.h"
#include "core/key/text.h"
#include "core/key/tick.h"

namespace hellpk::key {
namespace {

using enum Format;

const Key kParent = Key::from_halves(0x0123456789abcdef, 0x0011223344556677);

std::string text_of(const Key& key) {
  char text[kTextLength + 1];
  format(key, text);
  return text;
}

TEST(Key, FieldsLieWhereTheLayoutSays) {
  const Key key = Key::from_fields(kHellpk, 0x11111122222222, 0x3333333, 0x4444444444, 5);
  EXPECT_EQ(text_of(key), "1111:1122:2222:2233:3333:3444:4444:4445");
  EXPECT_EQ(key.family(), 0x111111U);
  EXPECT_EQ(key.tick(kHellpk), 0x3333333U);
  EXPECT_EQ(key.domain(), 5U);
}

TEST(Key, UuidsKeepTheirFieldsAndTheirOrder) {
  std::mt19937_64 random(3);
  std::vector<std::pair<Key, Key>> twins;
  for (int round = 0; round < 5000; ++round) {
    const uint64_t prefix = (random() & 0xc0000100000fc0) | 0x11111100000000;
    const uint64_t tick = random() & low_bits(kTickBits);
    const uint64_t object = random() & low_bits(kObjectBits);
    const Key key = Key::from_fields(kUuid, prefix, tick, object, round % 16);
    const auto text = uuid_text(key);
    ASSERT_EQ(text[14], '8');
    ASSERT_NE(std::string_view("89ab").find(text[19]), std::string_view::npos);
    ASSERT_EQ(parse({text.data(), text.size()}), key);
    ASSERT_EQ(key.family() << 32 | key.parent(kUuid) << kFixedUuidBits, prefix);
    ASSERT_EQ(key.tick(kUuid), tick);
    ASSERT_EQ(key.object(), object);
    twins.emplace_back(Key::from_fields(kHellpk, prefix, tick, object, round % 16), key);
  }
  std::ranges::sort(twins);
  EXPECT_TRUE(std::ranges::is_sorted(twins, {}, &std::pair<Key, Key>::second));
}

TEST(KeyText, RoundTripsAndRefusesEveryDamagedCharacter) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Key key = Key::from_halves(random(), random());
    std::string text = text_of(key);
    ASSERT_EQ(parse(text), key);
    text[random() % text.size()] = "gG/@`\xff"[random() % 6];
    ASSERT_FALSE(parse(text)) << text;
  }
}

TEST(KeyText, ReadsNoFurtherThanItsInput) {
  for (const std::string whole : {"{01234567-89ab-cdef-0011-223344556677}", "[::1]/128"}) {
    for (size_t length = 0; length < 5; ++length) {
      const std::vector<char> exact(whole.begin(), whole.begin() + static_cast<long>(length));
      EXPECT_FALSE(parse({exact.data(), exact.size()}));
    }
  }
}

TEST(Tick, WindowIsHalfOpenAndLeavesOutTheUnknownTick) {
  EXPECT_FALSE(tick_at(kEpoch + kTickLength - 1));
  EXPECT_EQ(tick_at(kEpoch + kTickLength), 1U);
  EXPECT_EQ(tick_at(start_of_tick(kLastTick + 1) - 1), kLastTick);
  EXPECT_FALSE(tick_at(start_of_tick(kLastTick + 1)));
}

TEST(Generator, KeysAscendWhenTheClockStepsBack) {
  std::mt19937_64 random(2);
  Generator generator({1, 2, 3});
  Key previous{};
  uint64_t clock = 100'000;
  for (int made = 0; made < 20'000; ++made) {
    clock += random() % 21 - 10;
    const Key key = generator.child(kHellpk, kParent, generator.steady_tick(clock), random() % 16);
    ASSERT_GT(key, previous);
    ASSERT_TRUE(range_of(kHellpk, Kinship::kParent, kParent).contains(key));
    previous = key;
  }
}

TEST(Generator, ObjectsNeverWrapAndThenItIsExhausted) {
  for (uint64_t tick = 1; tick < 500; ++tick) {
    Generator fresh({4, 5, 6});
    Generator old({4, 5, 6}, Generator::kCapacity - 1);
    ASSERT_FALSE(old.exhausted());
    const Key last = old.child(kHellpk, kParent, tick, 0);
    ASSERT_GT(last, fresh.child(kHellpk, kParent, tick, 0));
    ASSERT_EQ(last.tick(kHellpk), tick);
    ASSERT_TRUE(old.exhausted());
  }
}

TEST(Generator, StartDependsOnSecretParentAndTick) {
  std::set<uint64_t> starts;
  for (uint64_t n = 1; n <= 20; ++n) {
    for (const Key& key : {Generator({n, 0, 0}).child(kHellpk, kParent, 1, 0),
                           Generator({0, 0, n}).child(kHellpk, kParent, 1, 0),
                           Generator().child(kHellpk, Key::from_halves(0, n), 1, 0),
                           Generator().child(kHellpk, kParent, 100 + n, 0)}) {
      starts.insert(key.field(kPrefixBits + kTickBits, kObjectBits) >> 8);
    }
  }
  EXPECT_EQ(starts.size(), 80U);
}

}  // namespace
}  // namespace hellpk::key

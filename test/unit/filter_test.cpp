// What both kinds of filter promise, and the stored format.

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "core/filter/backoff.h"
#include "core/filter/batch.h"
#include "core/filter/bloom.h"
#include "core/filter/cuckoo.h"
#include "core/filter/cuckoo_buckets.h"
#include "core/filter/directory.h"

namespace hellpk::filter {
namespace {

// A filter of one group that verifies its reads, as the server's does. Each write is a point at
// which a crash may come, so `after_write` sees every state that could survive one.
class TestFilter final : public Group {
 public:
  TestFilter(const Kind& of_kind, double rate)
      : kind(of_kind), shape(kind.shape_for(rate)), pages(shape.pages_per_group) {
    for (Page& page : pages) page.format({1, 0, 0});
    front_ = pages.data();
  }

  const Body* read(unsigned page, unsigned offset, unsigned size) override {
    return pages.at(page).intact(offset, size) ? &pages[page].body : nullptr;
  }

  void write(std::span<const Patch> patches, Counts counts) override {
    ASSERT_LE(patches.size(), kMaxPatches);
    ScratchGroup(pages.data()).write(patches, counts);
    for (const Patch& patch : patches) pages[patch.page].seal(patch.offset, patch.size);
    moves += patches.size() == 3;
    if (after_write) after_write();
  }

  void saturate() override { front_->stamp = kSaturated; }

  bool saturated() const { return front().stamp == kSaturated; }
  bool insert(Entry entry, bool force = false) { return kind.insert(shape, *this, entry, force); }
  bool passes(uint64_t hash) const { return saturated() || kind.may_contain(shape, front(), hash); }

  // Adds the integers from 1, each as its own row, and returns their hashes.
  std::vector<uint64_t> fill(int count) {
    std::vector<uint64_t> hashes;
    for (int key = 1; key <= count; ++key) {
      hashes.push_back(hash_integer(key));
      insert({hashes.back(), static_cast<Row>(key)}, true);
    }
    return hashes;
  }

  void vacuum(std::function<bool(Row)> is_dead) {
    const auto call = [](Row row, void* test) {
      return (*static_cast<std::function<bool(Row)>*>(test))(row);
    };
    std::vector<uint16_t> slots(kMaxSlots);
    slots.resize(kind.find_dead(shape, *this, {call, &is_dead}, slots.data()));
    kind.erase(shape, *this, slots);
  }

  double measured_rate(int probes) const {
    int passed = 0;
    for (int key = 1; key <= probes; ++key) passed += passes(hash_integer(-key));
    return static_cast<double>(passed) / probes;
  }

  bool passes_all(const std::vector<uint64_t>& hashes) const {
    return std::ranges::all_of(hashes, [&](uint64_t hash) { return passes(hash); });
  }

  uint64_t digest() const { return hash_bytes(pages.data(), pages.size() * sizeof(Page)); }

  const Kind& kind;
  Shape shape;
  std::vector<Page> pages;
  std::function<void()> after_write;
  int moves = 0;
};

class EachKind : public testing::TestWithParam<KindCode> {
 protected:
  const Kind& kind_ = Directory::empty(GetParam(), 0).kind();
};
INSTANTIATE_TEST_SUITE_P(Filter, EachKind, testing::Values(KindCode::kBloom, KindCode::kCuckoo));

TEST_P(EachKind, HoldsItsKeysAndItsRateAtCapacity) {
  for (const double rate : {0.2, 0.02, 0.004, 0.00025, 0.00001, 0.0000001}) {
    TestFilter filter(kind_, rate);
    ASSERT_LE(filter.shape.pages_per_group, kMaxGroupPages);
    EXPECT_TRUE(filter.passes_all(filter.fill(filter.shape.capacity)));
    EXPECT_FALSE(filter.saturated());
    const double estimate = kind_.false_positive_rate(filter.shape, filter.front());
    // One page is a small sample of the Poisson tail that sets very low rates.
    EXPECT_LE(estimate, rate * (rate > 0.001 ? 1.2 : 2)) << rate;
    EXPECT_NEAR(filter.measured_rate(100000), estimate, 0.15 * estimate + 0.00015) << rate;
  }
}

TEST_P(EachKind, RefusesWhenFullWithoutLosingAKey) {
  TestFilter filter(kind_, 0.005);
  std::vector<uint64_t> accepted;
  for (int key = 1; key < 2 * filter.shape.capacity; ++key) {
    const uint64_t hash = hash_integer(key);
    if (filter.insert({hash, static_cast<Row>(key)})) accepted.push_back(hash);
  }
  EXPECT_GE(filter.front().counts.keys, filter.shape.capacity);
  EXPECT_LE(filter.front().counts.keys, filter.shape.group_limit());
  EXPECT_FALSE(filter.saturated());
  EXPECT_TRUE(filter.passes_all(accepted));
}

TEST_P(EachKind, TakesAnyNumberOfKeysByForce) {
  TestFilter filter(kind_, 0.005);
  EXPECT_TRUE(filter.passes_all(filter.fill(2 * filter.shape.capacity)));
}

TEST_P(EachKind, CountsARepeatedEntryOnce) {
  TestFilter filter(kind_, 0.005);
  filter.fill(1000);
  const uint64_t before = filter.digest();
  filter.fill(1000);
  EXPECT_EQ(filter.digest(), before);
}

TEST_P(EachKind, EqualKeysTakeBoundedRoom) {
  TestFilter filter(kind_, 0.005);
  for (Row row = 1; row <= 100000; ++row) ASSERT_TRUE(filter.insert({hash_integer(7), row}));
  EXPECT_EQ(filter.front().counts.keys, 1);
  if (kind_.forgets()) filter.vacuum([](Row row) { return row != 100000; });
  EXPECT_TRUE(filter.passes(hash_integer(7)));
}

TEST_P(EachKind, DamageNeverHidesAKey) {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    TestFilter filter(kind_, 0.005);
    std::vector<uint64_t> hashes = filter.fill(1500);
    Page& page = filter.pages[random() % filter.pages.size()];
    const unsigned start = random() % (kBodyBytes - 600);
    std::fill_n(&page.body[start], 1 + random() % 600, round % 2 == 0 ? 0 : random());
    if (round % 4 == 0) page.checks = {};
    EXPECT_TRUE(filter.passes_all(hashes));

    if (kind_.forgets()) filter.vacuum([](Row row) { return row > 1500; });
    for (Row row = 2000; row < 2500 && !filter.saturated(); ++row) {
      hashes.push_back(hash_integer(static_cast<int64_t>(row)));
      filter.insert({hashes.back(), row});
    }
    EXPECT_TRUE(filter.passes_all(hashes));
  }
}

TEST_P(EachKind, LayersNeverOverlapAndTheirRatesAddUp) {
  Directory directory = Directory::empty(GetParam(), 0.005);
  directory.live = {1, 1, 0, {*directory.plan_first_layer(0)}};
  directory.next = {2, 1, 0, {*directory.plan_first_layer(1e6)}};
  while (const auto layer = directory.plan_growth(directory.live, 0)) {
    directory.live.layers[directory.live.layer_count++] = *layer;
  }
  std::vector<Layer> layers{directory.next.layers[0]};
  double rate = 0;
  double keys = 0;
  for (const Layer& layer : std::span(directory.live.layers).first(directory.live.layer_count)) {
    TestFilter full(kind_, 0.005);
    full.pages[0].counts.keys = layer.shape.capacity;
    rate += kind_.forgets() ? kind_.false_positive_rate(layer.shape, full.front())
                            : bloom::rate_at(static_cast<double>(layer.shape.capacity) / kChunks);
    keys += static_cast<double>(layer.shape.total_capacity());
    layers.push_back(layer);
  }
  EXPECT_LE(rate, 1.3 * 0.005);
  EXPECT_GT(keys, 1e11);
  std::ranges::sort(layers, {}, &Layer::first_block);
  for (size_t at = 1; at < layers.size(); ++at) {
    EXPECT_EQ(layers[at].first_block, layers[at - 1].first_block + layers[at - 1].shape.pages());
  }
  EXPECT_FALSE(directory.plan_first_layer(1e15));

  directory.live = {};
  EXPECT_EQ(directory.plan_first_layer(0)->first_block, 1U);
}

TEST(Bloom, EveryInstructionSetGivesTheSameBits) {
  const bloom::BlockCode best = bloom::best_code();
  std::mt19937 random(2);
  for (int block = 0; block < 2000; ++block) {
    std::array<uint8_t, kChunkBytes> ours{};
    std::array<uint8_t, kChunkBytes> portable{};
    for (int step = 0; step < 80; ++step) {
      const uint32_t key = random();
      ASSERT_EQ(best.test(ours.data(), key), bloom::kPortableCode.test(portable.data(), key));
      ASSERT_EQ(best.add(ours.data(), key, ours.data()),
                bloom::kPortableCode.add(portable.data(), key, portable.data()));
      ASSERT_EQ(ours, portable);
    }
  }
}

TEST(Bloom, FollowsTheSplitBlockCurve) {
  EXPECT_NEAR(bloom::rate_at(256 / 10.5), 0.01, 0.0003);
  EXPECT_NEAR(bloom::rate_at(256 / 16.9), 0.001, 0.00003);
  EXPECT_NEAR(bloom::rate_at(256 / 26.4), 0.0001, 0.000003);
}

TEST(Cuckoo, VectorProbeAgreesWithTheSlotsAtEveryWidth) {
  std::mt19937_64 random(3);
  for (uint8_t bits = cuckoo::kMinBits; bits <= cuckoo::kMaxBits; bits += 2) {
    const cuckoo::Geometry geometry(Shape{1, 0, kMaxGroupPages, bits});
    Body body;
    std::ranges::generate(body, [&] { return random() % 3 == 0 ? 0 : random(); });
    for (int round = 0; round < 5000; ++round) {
      const unsigned first = round == 0 ? geometry.buckets() - 1 : random() % geometry.buckets();
      const unsigned second = random() % geometry.buckets();
      // Near misses: a neighbouring bucket's fingerprint, or one bit off.
      uint32_t fingerprint =
          geometry.unpack(body, (first + random() % 2) % geometry.buckets())[random() % 4];
      fingerprint ^= (random() % 2) << (random() % bits);
      const auto holds = [&](unsigned bucket) {
        return std::ranges::count(geometry.unpack(body, bucket), fingerprint) > 0;
      };
      ASSERT_EQ(geometry.contains(body, {fingerprint, {first, second}}),
                holds(first) || holds(second));
      ASSERT_EQ(geometry.other_bucket(geometry.other_bucket(first, fingerprint), fingerprint),
                first);
    }
  }
}

TEST(Cuckoo, ZeroIsNotAFingerprint) {
  TestFilter filter(cuckoo::kKind, 0.005);
  for (const uint64_t hash : {uint64_t{0}, uint64_t{1} << 40, UINT64_MAX}) {
    EXPECT_FALSE(filter.passes(hash));
    filter.insert({hash, 1});
    EXPECT_TRUE(filter.passes(hash));
    filter.vacuum([](Row) { return true; });
  }
}

TEST(Cuckoo, TwoKeysWithOneFingerprintAreTwoEntries) {
  TestFilter filter(cuckoo::kKind, 0.005);
  const uint64_t first = filter.fill(1)[0];
  int64_t twin = 2;
  while (!filter.passes(hash_integer(twin))) ++twin;
  filter.insert({hash_integer(twin), 2});
  EXPECT_EQ(filter.front().counts.keys, 2);
  filter.vacuum([](Row row) { return row == 1; });
  EXPECT_TRUE(filter.passes(hash_integer(twin)));
  filter.vacuum([](Row row) { return row == 2; });
  EXPECT_FALSE(filter.passes(first));
}

TEST(Cuckoo, NoCrashDuringEvictionOrDeletionLosesAKey) {
  TestFilter filter(cuckoo::kKind, 0.0000001);
  const int base = filter.shape.capacity - 40;
  std::vector<uint64_t> live = filter.fill(base);
  filter.moves = 0;
  filter.after_write = [&] { ASSERT_TRUE(filter.passes_all(live)); };
  for (int key = base + 1; key < base + 120; ++key) {
    if (filter.insert({hash_integer(key), static_cast<Row>(key)}))
      live.push_back(hash_integer(key));
  }
  EXPECT_GT(filter.moves, 40);
  // Addresses moved with their fingerprints, so exactly the dead rows' keys go.
  const std::vector dead(live.begin(), live.begin() + 100);
  live.erase(live.begin(), live.begin() + 100);
  filter.vacuum([](Row row) { return row <= 100; });
  EXPECT_TRUE(std::ranges::none_of(dead, [&](uint64_t hash) { return filter.passes(hash); }));
}

TEST(Cuckoo, RandomChurnOfRepeatedKeysLosesNone) {
  for (const unsigned distinct : {300, 1500, 1000000}) {
    std::mt19937 random(distinct);
    TestFilter filter(cuckoo::kKind, 0.0002);
    std::vector<Entry> rows;
    Row next_row = 1;
    for (int round = 0; round < 12; ++round) {
      while (rows.size() < filter.shape.capacity) {
        rows.push_back({hash_integer(static_cast<int64_t>(random() % distinct)), next_row++});
        filter.insert(rows.back(), true);
      }
      const auto is_dead = [&](Row row) { return hash_integer(row * 16 + round) % 3 == 0; };
      filter.vacuum(is_dead);
      std::erase_if(rows, [&](const Entry& entry) { return is_dead(entry.row); });
      ASSERT_FALSE(filter.saturated());
      for (const Entry& entry : rows) ASSERT_TRUE(filter.passes(entry.hash));
    }
    filter.vacuum([](Row) { return true; });
    EXPECT_EQ(filter.front().counts.keys, filter.front().counts.pinned);
    EXPECT_EQ(filter.front().counts.pinned == 0, distinct == 1000000);
  }
}

TEST(Batch, SortsByGroupAndKeepsEveryEntry) {
  for (const uint32_t groups : {1, 2, 64, 65, 5000, 4000000}) {
    const Shape shape{groups, 0, 1, 0};
    std::vector<Entry> entries(20000);
    for (int row = 0; row < 20000; ++row) entries[row] = {hash_integer(row % 9000), Row(row)};
    sort_by_group(shape, entries);
    EXPECT_TRUE(
        std::ranges::is_sorted(entries, {}, [&](Entry e) { return shape.group_of(e.hash); }));
    std::ranges::sort(entries, {}, &Entry::row);
    for (int row = 0; row < 20000; ++row) ASSERT_EQ(entries[row].hash, hash_integer(row % 9000));
  }
}

TEST(Backoff, RestsWhileKeysPassAndResumesWhenTheyStop) {
  Backoff backoff{};
  const auto probes_among = [&](int lookups, bool refused) {
    int probes = 0;
    for (int lookup = 0; lookup < lookups; ++lookup) {
      if (!backoff.should_probe()) continue;
      ++probes;
      backoff.record(1, refused);
    }
    return probes;
  };
  EXPECT_EQ(probes_among(10000, true), 10000);
  EXPECT_LT(probes_among(100000, false), 2500);
  EXPECT_GT(probes_among(100000, true), 95000);
}

TEST(Format, ADirectoryNoticesAnyChangedByte) {
  Directory directory = Directory::empty(KindCode::kBloom, 0.005);
  directory.seal();
  EXPECT_TRUE(directory.intact());
  for (size_t at = 0; at < sizeof directory; ++at) {
    Directory changed = directory;
    reinterpret_cast<uint8_t*>(&changed)[at] ^= 1;
    EXPECT_FALSE(changed.intact()) << at;
  }
}

TEST(Format, AZeroedPageIsNotIntact) { EXPECT_FALSE(Page{}.intact(0, 1)); }

// Stored indexes depend on these. Changing one needs a new format version.
TEST(Format, KnownAnswers) {
  EXPECT_EQ(hash_bytes("", 0), 0x2d06800538d394c2U);
  EXPECT_EQ(hash_integer(-2), hash_bytes("\xfe\xff\xff\xff\xff\xff\xff\xff", 8));
  const Shape shape{1000, 0, 5, 12};
  EXPECT_EQ(shape.group_of(0x123456789abcdef0), 71U);
  EXPECT_EQ(shape.place_of(0x123456789abcdef0, 239), 26U);
  EXPECT_EQ((Layer{1, shape}.ordinal_of(7, 2)), 1029U);
  if (std::endian::native != std::endian::little) return;

  TestFilter bloom(bloom::kKind, 0.004);
  bloom.fill(1000);
  EXPECT_EQ(bloom.digest(), 9769984459911891287U);
  TestFilter cuckoo(cuckoo::kKind, 0.004);
  cuckoo.fill(1000);
  EXPECT_EQ(cuckoo.digest(), 14685371260017695280U);
  Directory directory = Directory::empty(KindCode::kCuckoo, 0.005);
  directory.live = {3, 1, 77, {Layer{1, shape}}};
  directory.seal();
  EXPECT_EQ(directory.checksum, 7264590387487979033U);
}

}  // namespace
}  // namespace hellpk::filter

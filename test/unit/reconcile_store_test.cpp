#include <gtest/gtest.h>

#include <map>
#include <random>

#include "core/reconcile/native/key_format.h"
#include "reconcile_support.h"

namespace hellpk::reconcile::testing {
namespace {

// Few letters and long shared beginnings, to exercise every depth of the sort.
std::string random_key(std::mt19937& random) {
  std::string key(random() % 3 == 0 ? random() % 200 : 0, 'k');
  for (size_t size = 1 + random() % 12; size > 0; --size) key += "\0\1a\xff"[random() % 4];
  return key;
}

TEST(ReconcileStore, AgreesWithAMapAndSpillsWithinItsBudget) {
  for (const int count : {0, 1, 500, 60000}) {
    std::mt19937 random(count);
    TestWorkspace workspace;
    SortedStore store(workspace, 16);
    std::map<std::string, std::string> items;
    for (int i = 0; i < count; ++i) {
      const std::string key = random_key(random);
      const auto [item, is_new] = items.emplace(key, low_bytes(mixed_digest(key), 16));
      if (is_new) store.add({item->first, item->second});
    }
    ASSERT_EQ(store.finish(), std::nullopt);
    EXPECT_LE(workspace.peak, 1U << 20);
    EXPECT_EQ(workspace.file.empty(), count < 60000);

    ItemStore::Position at;
    Fingerprint expected;
    std::string previous;
    for (const auto& [key, digest] : items) {
      if (expected.count % 97 == 1) {
        ASSERT_EQ(store.seek({}, key).before, expected);
        ASSERT_EQ(store.seek({}, previous + '\0').before, expected);
        const auto cut = store.cut({}, store.end(), expected.count);
        ASSERT_EQ(cut.at.before, expected);
        ASSERT_EQ(cut.before, previous);
        ASSERT_EQ(cut.after, key);
      }
      const Item item = store.next(at, store.end());
      ASSERT_EQ(item.key, key);
      ASSERT_EQ(item.digest, digest);
      expected.add_row(lift(digest));
      previous = key;
    }
    EXPECT_EQ(store.end().before, expected);
  }
}

TEST(ReconcileStore, NamesARepeatedKey) {
  TestWorkspace workspace;
  SortedStore store(workspace, 0);
  for (int i = 0; i < 20000; ++i) store.add({std::to_string(i), {}});
  store.add({"777", {}});
  EXPECT_EQ(store.finish(), "777");
  EXPECT_EQ(store.end().rank(), 20000U);
}

template <typename Value, typename Put, typename Read>
void expect_order_and_round_trip(std::initializer_list<Value> ascending, Put put, Read read) {
  Buffer previous;
  for (const Value& value : ascending) {
    Buffer key;
    put(key, value);
    EXPECT_LT(previous, key) << value;
    previous = key;
    key += "next";
    WireReader reader(key);
    EXPECT_EQ(read(reader), value);
    EXPECT_EQ(reader.rest(), "next");
    WireReader cut_short(std::string_view(previous).substr(0, previous.size() - 1));
    read(cut_short);
    EXPECT_FALSE(cut_short.ok()) << value;
  }
}

TEST(ReconcileKeys, OrderAsTheirValuesDo) {
  using namespace std::string_view_literals;
  expect_order_and_round_trip<int64_t>(
      {INT64_MIN, -65537, -257, -256, -2, -1, 0, 1, 255, 256, 1LL << 56, INT64_MAX},
      put_key_integer, read_key_integer);
  expect_order_and_round_trip({""sv, "a"sv, "ab"sv, "é"sv}, put_key_text, read_key_text);
  const auto into_buffer = [](auto read) {
    return [read](WireReader& reader) {
      Buffer value;
      read(reader, value);
      return value;
    };
  };
  expect_order_and_round_trip({""sv, "\0"sv, "\0\0"sv, "\0\1"sv, "\1"sv, "\xff"sv}, put_key_bytes,
                              into_buffer(read_key_bytes));
  expect_order_and_round_trip({"-Infinity"sv, "-10"sv, "-9.55"sv, "-9.5"sv, "-9"sv, "-0.1"sv, "0"sv,
                               "0.1"sv, "9"sv, "9.5"sv, "10"sv, "Infinity"sv, "NaN"sv},
                              put_key_decimal, into_buffer(read_key_decimal));
}

}  // namespace
}  // namespace hellpk::reconcile::testing

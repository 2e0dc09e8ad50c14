// The engine with a storage, an ordering, a monoid and an encoding that the product does not use.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <vector>

#include "core/reconcile/engine.h"

namespace hellpk::reconcile {
namespace {

// Keys descend, and the monoid is concatenation, which neither commutes nor has inverses.
struct Words {
  struct Position {
    uint64_t index;
    uint64_t rank() const { return index; }
  };
  std::vector<std::string> words;

  static Position begin() { return {0}; }
  Position end() const { return {words.size()}; }
  static bool can_order(std::string_view) { return true; }
  static int compare(std::string_view a, std::string_view b) { return b.compare(a); }
  Position seek(Position at, std::string_view key) const {
    while (at.index < words.size() && compare(words[at.index], key) < 0) ++at.index;
    return at;
  }
  Item next(Position& at, Position) const { return {words[at.index++], {}}; }
  std::string summarize(Position from, Position to) const {
    std::string all;
    while (from.index < to.index) all += words[from.index++] + " ";
    return all;
  }
  Cut<Position> cut(Position, Position, uint64_t rank) const { return {{rank}, {}, words[rank]}; }
};

struct Plain {
  static constexpr bool kInitiatorLists = false;
  static constexpr bool kBounded = false;
  struct Written {
    std::string upper;
    Mode mode;
    std::string payload;
  };
  std::vector<Written> message;
  std::string list;
  std::set<std::string> differences;

  static bool matches(const Range& range, const std::string& ours) { return range.payload == ours; }
  Fault compare_list(const Range& range, const Bound&, Words& words, Words::Position from,
                     Words::Position to) {
    std::istringstream both(std::string(range.payload) + words.summarize(from, to));
    for (std::string word; both >> word;) {
      if (differences.erase(word) == 0) differences.insert(word);
    }
    return Fault::kNone;
  }
  static uint64_t parts(uint64_t count) { return count < 3 ? 1 : 3; }
  static std::string_view separator(std::string_view, std::string_view after) { return after; }
  void write(const Bound& upper, Mode mode, const std::string& payload) {
    message.push_back({std::string(upper.key), mode, payload});
  }
  void write_skip(const Bound& upper) { write(upper, Mode::kSkip, ""); }
  void write_fingerprint(const Bound& upper, const std::string& all) {
    write(upper, Mode::kFingerprint, all);
  }
  void add_to_list(const Item& item) { list.append(item.key) += " "; }
  void write_list(const Bound& upper) { write(upper, Mode::kList, std::exchange(list, "")); }
  static bool list_is_full(bool) { return false; }
};

TEST(ReconcileEngine, NeedsOnlyAnOrderingAndAMonoid) {
  Words sets[2];
  for (int i = 999; i >= 100; --i) {
    if (i != 100 && i != 512) sets[0].words.push_back(std::to_string(i));
    if (i != 513 && i != 999) sets[1].words.push_back(std::to_string(i));
  }
  Plain encodings[2];
  Engine<Words, Plain> engines[] = {{encodings[0], std::pmr::new_delete_resource()},
                                    {encodings[1], std::pmr::new_delete_resource()}};
  engines[0].start(sets[0], true);
  engines[0].initiate();
  size_t ranges = 0;
  for (int side = 1; !encodings[1 - side].message.empty(); side = 1 - side) {
    engines[side].start(sets[side], side == 0);
    for (const auto& [upper, mode, payload] : std::exchange(encodings[1 - side].message, {})) {
      ASSERT_EQ(engines[side].answer({{upper, upper.empty()}, mode, payload}), Fault::kNone);
      ++ranges;
    }
  }
  EXPECT_EQ(encodings[0].differences, (std::set<std::string>{"100", "512", "513", "999"}));
  EXPECT_LT(ranges, 100U);
}

}  // namespace
}  // namespace hellpk::reconcile

#include <gtest/gtest.h>
#include <xxhash.h>

#include <map>
#include <random>

#include "core/reconcile/native/key_format.h"
#include "core/reconcile/native/native.h"
#include "reconcile_support.h"

namespace hellpk::reconcile::testing {
namespace {

using Rows = std::map<std::string, int>;  // each key's version
using Found = std::map<std::string, Difference>;

std::string key_for(int64_t number) {
  Buffer key;
  put_key_integer(key, number);
  return std::string(key);
}

Rows numbered(int count, int version = 0) {
  Rows rows;
  for (int i = 0; i < count; ++i) rows[key_for(i)] = version;
  return rows;
}

// As a tree under a collation would, puts some keys out of their bytes' order.
class CollatedStore final : public ItemStore {
 public:
  CollatedStore(SortedStore& sorted, int64_t moved_every) : sorted_(sorted), every_(moved_every) {
    for (Position at; at.rank() < sorted.end().rank();) {
      const Item item = sorted.next(at, at);
      items_.emplace_back(item.key, item.digest);
    }
    std::ranges::sort(items_, {}, [&](const auto& item) { return weight(item.first); });
    for (const auto& item : items_)
      sums_.push_back(sums_.back() + Fingerprint{1, lift(item.second)});
  }

  Position end() override { return {sums_.back()}; }
  bool can_order(std::string_view key) override {
    WireReader reader(key);
    read_key_integer(reader);
    return reader.ok();
  }
  int compare(std::string_view a, std::string_view b) override {
    return static_cast<int>(std::clamp<int64_t>(weight(a) - weight(b), -1, 1));
  }
  Position seek(const Position&, std::string_view key) override {
    const auto found = std::ranges::lower_bound(
        items_, weight(key), {}, [&](const auto& item) { return weight(item.first); });
    return {sums_[found - items_.begin()]};
  }
  Item next(Position& at, const Position&) override {
    const auto& [key, digest] = items_[at.rank()];
    at = {sums_[at.rank() + 1]};
    return {key, digest};
  }
  Cut<Position> cut(const Position&, const Position&, uint64_t rank) override {
    return {{sums_[rank]}, {}, items_[rank].first};
  }
  bool is_in_byte_order() const override { return false; }
  ItemStore& in_byte_order() override {
    given_up = true;
    return sorted_;
  }

  bool given_up = false;

 private:
  int64_t weight(std::string_view key) const {
    WireReader reader(key);
    const int64_t number = read_key_integer(reader);
    return 2 * number + (number % every_ == every_ - 1 ? -201 : 0);
  }

  SortedStore& sorted_;
  int64_t every_;
  std::vector<std::pair<std::string, std::string>> items_;
  std::vector<Fingerprint> sums_{1};
};

struct Side {
  explicit Side(const Rows& rows, const NativeOptions& options = {}, int64_t moved_every = 0)
      : store(workspace, options.digest_size()) {
    for (const auto& [key, version] : rows) {
      store.add(
          {key, low_bytes(mixed_digest(key + std::to_string(version)), options.digest_size())});
    }
    store.finish();
    if (moved_every != 0) collated.emplace(store, moved_every);
    talk.emplace(workspace, collated ? static_cast<ItemStore&>(*collated) : store, options);
  }

  TestWorkspace workspace;
  SortedStore store;
  std::optional<CollatedStore> collated;
  std::optional<NativeConversation> talk;
};

// Returns the messages.
std::vector<std::string> exchange(Side& initiator, Side& responder) {
  std::vector<std::string> messages;
  initiator.talk->initiate();
  for (Side *from = &initiator, *to = &responder; !initiator.talk->is_done(); std::swap(from, to)) {
    const Fault fault = to->talk->respond(messages.emplace_back(from->talk->reply()));
    EXPECT_EQ(fault, Fault::kNone);
    if (fault != Fault::kNone) break;
  }
  return messages;
}

Found found_by(Side& side) {
  Found found;
  Differences& differences = side.talk->differences();
  for (ItemStore::Position at; differences.has_more(at);) {
    const auto [key, difference] = differences.next(at);
    EXPECT_TRUE(found.emplace(key, difference).second);
  }
  return found;
}

Found expected_for(const Rows& ours, const Rows& theirs) {
  Found expected;
  for (const auto& [key, version] : theirs) expected[key] = Difference::kOnlyTheirs;
  for (const auto& [key, version] : ours) {
    const auto other = theirs.find(key);
    expected[key] = other == theirs.end() ? Difference::kOnlyOurs : Difference::kChanged;
    if (other != theirs.end() && other->second == version) expected.erase(key);
  }
  return expected;
}

std::pair<Rows, Rows> random_pair(std::mt19937& random, size_t padding) {
  std::pair<Rows, Rows> pair;
  const uint32_t one_in = 3 << random() % 8;
  for (int i = static_cast<int>(random() % (2 << random() % 10)); i > 0; --i) {
    const std::string key = key_for(i) + std::string(padding, 'x');
    const uint32_t fate = random() % one_in;
    if (fate != 0) pair.first[key] = 0;
    if (fate != 1) pair.second[key] = fate == 2 ? 1 : 0;
  }
  return pair;
}

TEST(ReconcileNative, FindsExactlyTheDifferences) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    auto [ours, theirs] = random_pair(random, seed % 25 == 0 ? kMaxKeySize - 3 : seed % 7);
    if (seed % 10 == 1) ours.clear();
    if (seed % 10 == 2) theirs.clear();
    const auto options = [&] {
      return NativeOptions{.branching = static_cast<uint32_t>(2 + random() % 40),
                           .threshold = static_cast<uint32_t>(1 + random() % 40),
                           .frame_limit = kLeastFrameLimit,
                           .sha256 = seed % 3 == 0};
    };
    Side initiator(ours, options());
    Side responder(theirs, options());
    for (const std::string& message : exchange(initiator, responder)) {
      ASSERT_LE(message.size(), kLeastFrameLimit);
    }
    ASSERT_EQ(found_by(initiator), expected_for(ours, theirs));
  }
}

TEST(ReconcileNative, TheAnswerDoesNotDependOnEitherOrdering) {
  constexpr int64_t kOrderings[] = {0, 3, 150, 1000000};
  int restarts = 0;
  for (int seed = 0; seed < 320; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto [ours, theirs] = random_pair(random, 0);
    const NativeOptions options{.branching = 4, .threshold = 4, .frame_limit = kLeastFrameLimit};
    Side initiator(ours, options, kOrderings[seed % 4]);
    Side responder(theirs, options, kOrderings[seed / 4 % 4]);
    exchange(initiator, responder);
    ASSERT_EQ(found_by(initiator), expected_for(ours, theirs));
    const bool restarted = (initiator.collated && initiator.collated->given_up) ||
                           (responder.collated && responder.collated->given_up);
    const bool alike = seed % 4 % 3 == seed / 4 % 4 % 3;
    ASSERT_FALSE(restarted && (alike || ours == theirs));
    restarts += restarted ? 1 : 0;
  }
  EXPECT_GT(restarts, 20);
}

TEST(ReconcileNative, StaysWithinItsBudgetWhenAllRowsDiffer) {
  const NativeOptions options{.frame_limit = 16384};
  Side initiator(numbered(100000, 0), options);
  Side responder(numbered(100000, 1), options);
  exchange(initiator, responder);
  EXPECT_EQ(initiator.talk->differences().count(Difference::kChanged), 100000U);
  for (const Side* side : {&initiator, &responder}) {
    EXPECT_LE(side->workspace.peak, 1U << 20);
    EXPECT_GT(side->workspace.file.size(), 1U << 20);
  }
}

std::string sealed(std::string_view body) {
  Buffer frame(body);
  put_big_endian(frame, XXH3_64bits(body.data(), body.size()), 4);
  return std::string(frame);
}

// A frame from a peer that claims so many rows.
std::string forged(uint64_t sequence, uint64_t rows, std::string_view payload) {
  Buffer body("\xb1\0", 2);
  put_vlq(body, sequence);
  body.append(4, '\0');
  if (sequence <= 1) put_native_fingerprint(body, {static_cast<int64_t>(rows), {}}, 12);
  return sealed(body.append(payload));
}

const std::string kWrongFingerprint = std::string("\1\1") + std::string(12, 'x');

TEST(ReconcileNative, RefusesDamagedAndMisplacedFramesAndGoesOn) {
  Side initiator(numbered(300, 0));
  Side responder(numbered(300, 1));
  initiator.talk->initiate();
  for (Side *from = &initiator, *to = &responder; !initiator.talk->is_done(); std::swap(from, to)) {
    const std::string message(from->talk->reply());
    for (size_t i = 0; i < message.size(); ++i) {
      std::string flipped = message;
      flipped[i] ^= 1;
      ASSERT_NE(to->talk->respond(flipped), Fault::kNone);
      ASSERT_NE(to->talk->respond(message.substr(0, i)), Fault::kNone);
    }
    ASSERT_EQ(from->talk->respond(message), Fault::kOutOfTurn);
    ASSERT_EQ(to->talk->respond(message), Fault::kNone);
  }
  EXPECT_EQ(found_by(initiator).size(), 300U);
  EXPECT_EQ(responder.talk->respond(std::string(kMaxNativeFrameSize + 1, '\xb1')),
            Fault::kOversized);
  EXPECT_EQ(responder.talk->respond(sealed("\xb2....")), Fault::kVersion);
  EXPECT_EQ(Side({}, {.schema = 1}).talk->respond(forged(0, 0, "")), Fault::kIncompatible);
  EXPECT_EQ(Side({}, {.sha256 = true}).talk->respond(forged(0, 0, "")), Fault::kIncompatible);
}

TEST(ReconcileNative, RefusesMalformedRanges) {
  using namespace std::string_literals;
  const auto fault_for = [](const std::string& payload) {
    Side side(numbered(50));
    side.talk->initiate();
    return side.talk->respond(forged(1, 9, payload));
  };
  EXPECT_EQ(fault_for("\3"), Fault::kMalformed);               // an unknown mode
  EXPECT_EQ(fault_for("\10\5a"), Fault::kMalformed);           // shares with no key
  EXPECT_EQ(fault_for("\xff\xff\x7c\0"s), Fault::kMalformed);  // a huge key
  EXPECT_EQ(fault_for("\2\xff\xff\x7f"), Fault::kMalformed);   // a huge list
  EXPECT_EQ(fault_for("\2\3\1\0a"s), Fault::kMalformed);       // an item cut short
  EXPECT_EQ(fault_for("\0\0"s), Fault::kMalformed);            // more after the end
  EXPECT_EQ(fault_for("\10\0b\10\0a"s), Fault::kOutOfOrder);   // bounds descend
  EXPECT_EQ(fault_for("\12\0a\17\1\0b123456789012"s),
            Fault::kOutOfOrder);  // an item beyond its range
}

TEST(ReconcileNative, EndsAnExchangeThatNeverConverges) {
  const auto frames_until_refused = [](const std::string& payload) {
    Side side(numbered(50));
    for (int frames = 0; frames < 1000; ++frames) {
      const Fault fault = side.talk->respond(forged(2 * frames, 9, payload));
      if (fault != Fault::kNone) return fault == Fault::kEndless ? frames : -1;
    }
    return -1;
  };
  EXPECT_EQ(frames_until_refused(""), 0);
  EXPECT_EQ(frames_until_refused(kWrongFingerprint), 127);
  EXPECT_EQ(frames_until_refused(std::string("\10\0a", 3)), 119);
}

}  // namespace
}  // namespace hellpk::reconcile::testing

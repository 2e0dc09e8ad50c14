#include "core/reconcile/negentropy/negentropy.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "reconcile_support.h"

namespace hellpk::reconcile::testing {
namespace {

using namespace std::string_literals;
using Numbers = std::set<int>;

std::string id_of(int number) {
  return std::string(low_bytes(mixed_digest(std::to_string(number)), kNegentropyIdSize));
}

Numbers between(int first, int end) {
  Numbers numbers;
  while (first < end) numbers.insert(first++);
  return numbers;
}

struct Relay {
  explicit Relay(const Numbers& numbers, size_t frame_limit = 0, int per_second = 3)
      : talk(workspace, store, mixed_digest, frame_limit) {
    Buffer key;
    for (const int number : numbers) {
      store.add(negentropy_item(1000 + number / per_second, id_of(number), key));
    }
    store.finish();
  }

  TestWorkspace workspace;
  SortedStore store{workspace, kNegentropyIdSize};
  NegentropyConversation talk;
};

void expect_exact(const Numbers& ours, const Numbers& theirs, size_t frame_limit, int per_second) {
  Relay client(ours, frame_limit, per_second);
  Relay server(theirs, frame_limit, per_second);
  client.talk.initiate();
  for (Relay *from = &client, *to = &server; !client.talk.is_done(); std::swap(from, to)) {
    ASSERT_LE(from->talk.reply().size(), frame_limit == 0 ? SIZE_MAX : frame_limit);
    ASSERT_EQ(to->talk.respond(from->talk.reply()), Fault::kNone);
  }
  std::set<std::pair<std::string, Difference>> expected;
  for (const int number : ours) {
    if (!theirs.contains(number)) expected.emplace(id_of(number), Difference::kOnlyOurs);
  }
  for (const int number : theirs) {
    if (!ours.contains(number)) expected.emplace(id_of(number), Difference::kOnlyTheirs);
  }
  Differences& differences = client.talk.differences();
  for (ItemStore::Position at; differences.has_more(at);) {
    const auto [id, difference] = differences.next(at);
    ASSERT_EQ(expected.erase({std::string(id), difference}), 1U);
  }
  ASSERT_EQ(expected.size(), 0U);
}

TEST(Negentropy, FindsExactlyTheDifferences) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Numbers sets[2];
    for (Numbers& set : sets) {
      const uint32_t one_in = 2 << random() % 8;
      for (int i = static_cast<int>(random() % (4 << seed % 11)); i > 0; --i) {
        if (random() % one_in != 0) set.insert(i);
      }
    }
    expect_exact(sets[0], sets[1], seed % 3 == 0 ? 0 : 4096, seed % 2 == 0 ? 3 : 100000);
  }
}

// The fingerprint that closes a full reply leaves out the range that did not fit. Were that the
// last range, with nothing in it on the other side, it would match and the range would be lost.
TEST(Negentropy, AFullReplyLosesNoItems) {
  Buffer nothing(32, '\0');
  put_vlq(nothing, 0);
  const std::string no_items(low_bytes(mixed_digest(nothing), 16));

  // A list of 120 items nearly fills the reply; then the peer says that it has no more.
  Relay relay(between(0, 150), 4096, 1);
  Buffer message("\x61");
  put_vlq(message, 1 + 1120);
  message.append("\0\2\0"s).append("\0\0\1"s).append(no_items);
  ASSERT_EQ(relay.talk.respond(message), Fault::kNone);
  ASSERT_EQ(relay.talk.reply().size(), 1 + 5 + 120 * 32 + 3 + 16U);
  EXPECT_FALSE(relay.talk.reply().ends_with(no_items));
}

TEST(Negentropy, RefusesBadMessagesAndGoesOn) {
  Relay relay(between(0, 100));
  const std::pair<std::string, Fault> cases[] = {
      {"", Fault::kTruncated},
      {"61", Fault::kMalformed},
      {"\x61\1", Fault::kTruncated},
      {"\x61\0\0\1short"s, Fault::kTruncated},
      {"\x61\0\0\2\x8f\xff\xff\xff\x7f"s, Fault::kTruncated},  // a huge list that is not there
      {"\x61\0\0\3"s, Fault::kMalformed},                      // an unknown mode
      {"\x61\1\x21"s, Fault::kMalformed},                      // a prefix longer than an ID
      {"\x61\x80\1\0\0"s, Fault::kMalformed},                  // a padded number
      {"\x61" + std::string(11, '\xff'), Fault::kMalformed},
      {"\x61\5\1b\0\1\1a\0"s, Fault::kOutOfOrder},
      {"\x62", Fault::kNone},
  };
  for (const auto& [message, fault] : cases)
    EXPECT_EQ(relay.talk.respond(message), fault) << message;
  EXPECT_EQ(relay.talk.reply(), "\x61");
  relay.talk.initiate();
  EXPECT_EQ(relay.talk.respond("\x62"), Fault::kVersion);
  EXPECT_FALSE(relay.talk.is_done());
}

TEST(Negentropy, EndsAnExchangeThatNeverConverges) {
  Relay client(between(0, 100));
  client.talk.initiate();
  int rounds = 0;
  Fault fault = Fault::kNone;
  // The skip grows every round, but over no item.
  while (fault == Fault::kNone && ++rounds < 100) {
    fault = client.talk.respond("\x61"s + static_cast<char>(rounds) + "\0\0\0\0\1"s +
                                std::string(16, 'x'));
  }
  EXPECT_EQ(fault, Fault::kEndless);
}

}  // namespace
}  // namespace hellpk::reconcile::testing

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "cli/compare/judge.h"

namespace hellpk::cli {
namespace {

// A row of two columns, as written by transaction `version`.
Sighting row(int version, size_t first, size_t second = 0) {
  Sighting sighting;
  sighting.row.exists = sighting.row.selected = true;
  sighting.row.copies = 1;
  sighting.row.version = std::to_string(version);
  sighting.row.digest = std::to_string(first) + ',' + std::to_string(second);
  sighting.hashes = {first, second};
  return sighting;
}

const Sighting kAbsent;

using Outcome = std::pair<Verdict, int>;  // and the round that gave it

// `look` gives the upstream's row and the replica's in each round.
Outcome outcome(const std::function<Both<Sighting>(int)>& look, const Judge& judge = {}) {
  Suspect suspect;
  for (int round = 0; round <= kRounds; ++round) {
    suspect.before = suspect.now;
    const auto [upstream, replica] = look(round);
    suspect.now[judge.upstream] = upstream;
    suspect.now[other(judge.upstream)] = replica;
    const Verdict verdict = judge.judge(suspect, round);
    if (verdict != Verdict::kOpen) return {verdict, round};
  }
  return {Verdict::kOpen, kRounds};
}

TEST(Judge, ARowThatArrivesWasLag) {
  EXPECT_EQ(outcome([](int) {
              return Both<Sighting>{row(1, 5), row(2, 5)};
            }),
            Outcome(Verdict::kLag, 0));
  EXPECT_EQ(outcome([](int n) {
              return Both<Sighting>{row(1, 5), n ? row(2, 5) : kAbsent};
            }),
            Outcome(Verdict::kLag, 1));
  EXPECT_EQ(outcome([](int n) {
              return Both<Sighting>{kAbsent, n ? kAbsent : row(2, 5)};
            }),
            Outcome(Verdict::kLag, 1));
}

TEST(Judge, AReplicaOneLookBehindIsLagUnlessATriggerCouldFakeIt) {
  const auto trailing = [](int n) { return Both<Sighting>{row(n, n + 1), row(n, n)}; };
  EXPECT_EQ(outcome(trailing), Outcome(Verdict::kLag, 1));
  EXPECT_EQ(outcome(trailing, {.rewritten_on_arrival = true}),
            Outcome(Verdict::kUnverified, kRounds));
}

TEST(Judge, ASampleCountsOnlyIfTheLeaderHadItLately) {
  Suspect suspect;
  suspect.now = {row(1, 5), row(2, 6)};
  suspect.upstream_before = {"recent"};
  suspect.match("ancient");
  EXPECT_EQ(Judge().judge(suspect, 0), Verdict::kOpen);
  suspect.match("recent");
  EXPECT_EQ(Judge().judge(suspect, 0), Verdict::kLag);
  EXPECT_EQ(Judge{.rewritten_on_arrival = true}.judge(suspect, 0), Verdict::kOpen);
}

TEST(Judge, AStillDifferenceIsDriftAfterOneWaitOrTwoBothWays) {
  for (const Both<Sighting>& rows :
       {Both<Sighting>{row(1, 5), row(2, 6)}, {row(1, 5), kAbsent}, {kAbsent, row(2, 6)}}) {
    const auto still = [&](int) { return rows; };
    for (const Side upstream : kSides)
      EXPECT_EQ(outcome(still, {.upstream = upstream}), Outcome(Verdict::kSettledDrift, 1));
    EXPECT_EQ(outcome(still, {.both_ways = true}), Outcome(Verdict::kSettledDrift, 2));
  }
}

TEST(Judge, AnAbsentLeaderRowSettlesNothingWhileTheFollowersChanges) {
  EXPECT_EQ(outcome([](int n) {
              return Both<Sighting>{kAbsent, row(n, n)};
            }),
            Outcome(Verdict::kMovingDrift, kRounds));
}

TEST(Judge, ABusyRowIsDriftIfReplicationMissesItOrAColumn) {
  EXPECT_EQ(outcome([](int n) {
              return Both<Sighting>{row(n, n), kAbsent};
            }),
            Outcome(Verdict::kMovingDrift, kRounds));
  EXPECT_EQ(outcome([](int n) {
              return Both<Sighting>{row(n, n), row(1, 99)};
            }),
            Outcome(Verdict::kMovingDrift, kRounds));
  EXPECT_EQ(outcome([](int n) {
              return Both<Sighting>{row(n, n, 1), row(n, n, 2)};
            }),
            Outcome(Verdict::kMovingDrift, kRounds));
}

TEST(Judge, ABusyRowThatNeverAgreesIsUnverified) {
  EXPECT_EQ(outcome([](int n) {
              return Both<Sighting>{row(n, n), row(n, n + 100)};
            }),
            Outcome(Verdict::kUnverified, kRounds));
}

TEST(Judge, EndsAndNeverCallsRowsWithNoValueInCommonLag) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Judge judge{kSides[random() % 2], random() % 2 == 0, random() % 2 == 0};
    const auto apart = [&](int) {
      const int upstreams = static_cast<int>(random() % 8);
      const int replicas = static_cast<int>(random() % 8);
      return Both<Sighting>{row(upstreams, upstreams),
                            replicas == 0 ? kAbsent : row(replicas, replicas + 100)};
    };
    const Verdict verdict = outcome(apart, judge).first;
    EXPECT_NE(verdict, Verdict::kLag);
    EXPECT_NE(verdict, Verdict::kOpen);
  }
}

}  // namespace
}  // namespace hellpk::cli

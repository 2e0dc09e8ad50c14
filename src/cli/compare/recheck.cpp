// Makes the rounds of waiting and looking that judge.cpp describes.
#include "cli/compare/recheck.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/judge.h"

namespace hellpk::cli {
namespace {

// Values are fetched, and samples taken, only for the few rows that the first wait leaves open.
constexpr int kFirstCloseRound = 2;
constexpr std::chrono::milliseconds kSamplingPerRound{100};
constexpr std::chrono::milliseconds kSamplingPerPoll{10};

class Recheck {
 public:
  Recheck(const Databases& databases, const TablePair& pair, const Differences& candidates,
          int wait_seconds)
      : databases_(databases),
        pair_(pair),
        candidates_(candidates),
        wait_seconds_(wait_seconds),
        reader_(databases, pair),
        upstream_(pair.replicated.feeds.front().upstream),
        judge_{.upstream = upstream_,
               .both_ways = std::ranges::any_of(
                   pair.replicated.feeds,
                   [&](const Feed& feed) { return feed.upstream != upstream_; }),
               .rewritten_on_arrival = pair.replicated.rewritten_on_arrival,
               .has_weak_versions =
                   pair.is_keyless() || !std::ranges::all_of(pair.tables, &Table::is_stored)} {}

  Rechecked run(Tally& tally) {
    suspects_.resize(candidates_.size());
    for (size_t i = 0; i < suspects_.size(); ++i) {
      suspects_[i].index = i;
      suspects_[i].last_tuple = candidates_[i].compared_tuples;
    }

    Rechecked result;
    std::map<size_t, Difference> drift;
    for (int round = 0; !suspects_.empty(); ++round) {
      set_activity(pair_.name() + ": waiting for replication, to recheck " +
                   counted(static_cast<int64_t>(suspects_.size()), "row"));
      look(round);
      for (const Side side : kSides) reader_.check_gone(side, std::exchange(vanished_[side], {}));
      std::vector<Suspect> open;
      for (Suspect& suspect : suspects_) {
        const Verdict verdict = judge_.judge(suspect, round);
        if (verdict == Verdict::kLag) tally.lag += candidates_[suspect.index].count;
        if (verdict == Verdict::kUnverified)
          result.unverified.push_back(candidates_[suspect.index]);
        if (verdict == Verdict::kSettledDrift || verdict == Verdict::kMovingDrift) {
          Difference& found = drift[suspect.index];
          found = candidates_[suspect.index];
          found.kind = *suspect.kind();
          found.count = std::max<int64_t>(
              1, std::abs(suspect.now[kSource].row.copies - suspect.now[kTarget].row.copies));
          found.settled_versions.reset();
          if (verdict == Verdict::kSettledDrift) {
            found.settled_versions = {suspect.now[kSource].row.version,
                                      suspect.now[kTarget].row.version};
          }
        }
        if (verdict == Verdict::kOpen) open.push_back(std::move(suspect));
      }
      suspects_ = std::move(open);
    }

    for (auto& [index, found] : drift) result.drift.push_back(std::move(found));
    tally.add(result.drift);
    tally.add_unverified(result.unverified);
    return result;
  }

 private:
  // The replica is read first, so that it is never ahead of what the upstream then shows.
  void look(int round) {
    Differences keys;
    for (Suspect& suspect : suspects_) {
      keys.push_back(candidates_[suspect.index]);
      suspect.upstream_before = std::exchange(suspect.upstream_now, {});
      if (round > 0) suspect.upstream_now.insert(suspect.now[upstream_].row.content());
    }
    const auto read = [&](Side side) {
      reader_.read(side, keys, /*with_values=*/round >= kFirstCloseRound, [&](size_t i, Row row) {
        track(suspects_[i], side, row);
        Sighting sighting;
        for (const auto& value : std::exchange(row.values, {})) {
          sighting.hashes.push_back(std::hash<std::optional<std::string>>()(value));
        }
        sighting.row = std::move(row);
        suspects_[i].before[side] = std::exchange(suspects_[i].now[side], std::move(sighting));
      });
    };

    std::function<void()> meanwhile;
    if (round >= kFirstCloseRound && !pair_.replicated.rewritten_on_arrival) {
      if (sample(keys, kSamplingPerRound)) return;
      meanwhile = [&] {
        if (sample(keys, kSamplingPerPoll)) std::this_thread::sleep_for(kSamplingPerPoll);
      };
    }
    if (round > 0) {
      for (const Feed& feed : pair_.replicated.feeds) {
        wait_for_replica(databases_, feed, pair_.tables[other(feed.upstream)], wait_seconds_,
                         meanwhile);
      }
    }
    read(other(upstream_));
    if (round > 0) wait_for_commits(databases_[upstream_], pair_.tables[upstream_], wait_seconds_);
    read(upstream_);
  }

  // Reads both sides in turn, as fast as it can. Returns early, and true, once every row matched.
  bool sample(const Differences& keys, std::chrono::milliseconds duration) {
    const auto end = std::chrono::steady_clock::now() + duration;
    while (!std::ranges::all_of(suspects_, &Suspect::matched)) {
      if (std::chrono::steady_clock::now() > end) return false;
      show_progress();
      reader_.read(keys, /*with_values=*/false, [&](size_t i, const Both<Row>& rows) {
        for (const Side side : kSides) track(suspects_[i], side, rows[side]);
        suspects_[i].upstream_now.insert(rows[upstream_].content());
        suspects_[i].match(rows[other(upstream_)].content());
      });
    }
    return true;
  }

  void track(Suspect& suspect, Side side, const Row& row) {
    if (!row.exists && !suspect.last_tuple[side].empty())
      vanished_[side].emplace(suspect.last_tuple[side], candidates_[suspect.index].key);
    suspect.last_tuple[side] = row.tuple();
  }

  const Databases& databases_;
  const TablePair& pair_;
  const Differences& candidates_;
  const int wait_seconds_;
  const RowReader reader_;
  const Side upstream_;
  const Judge judge_;
  Both<std::map<std::string, Key>> vanished_;  // in this round, by tuple
  std::vector<Suspect> suspects_;
};

}  // namespace

Rechecked recheck(const Databases& databases, const TablePair& pair, const Differences& candidates,
                  int wait_seconds, Tally& tally) {
  return Recheck(databases, pair, candidates, wait_seconds).run(tally);
}

}  // namespace hellpk::cli

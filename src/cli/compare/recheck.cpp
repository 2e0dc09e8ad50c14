// Each round waits until the follower has applied all that the leader showed at the last look, and
// looks again. A row is judged by the first of these that holds:
//
// - The follower had a row that the leader had too, recently enough for lag to explain. It was lag.
//   A busy row never waits for a look, so from the second round on both sides are also sampled.
// - The leader's row kept its version, so nothing about it is in flight. It is drift. An absent row
//   has no version, and may have come and gone: then the follower's row must have kept its own.
// - In the last round replication still leaves the follower's row alone, or the row was missing or
//   extra at every look, or a column stood still and differed at every look. It is drift.
// - The rounds are over. The row is unverified.
#include "cli/compare/recheck.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <thread>

#include "cli/compare/text.h"
#include "cli/console.h"

namespace hellpk::cli {
namespace {

// A value that flips at random is taken for drift once in 4^kRounds times.
constexpr int kRounds = 12;
// Values are fetched, and samples taken, only for the few rows that the first wait leaves open.
constexpr int kFirstCloseRound = 2;
constexpr std::chrono::milliseconds kSamplingPerRound{100};
constexpr std::chrono::milliseconds kSamplingPerPoll{10};

// A row as seen at one moment, with its values reduced to hashes.
struct Sighting {
  Row row;
  std::vector<size_t> hashes;
};

struct Suspect {
  size_t index = 0;
  Both<Sighting> before;
  Both<Sighting> now;
  std::vector<bool> stuck_columns;
  bool same_kind_throughout = true;
  int quiet_rounds = 0;
  // The leader's digests in this round and the last. The follower is known to be past older ones.
  std::set<std::string> led_now;
  std::set<std::string> led_before;
  bool matched = false;

  void match(const std::string& digest) {
    matched |= led_now.contains(digest) || led_before.contains(digest);
  }

  std::optional<Kind> kind() const {
    return kind_of_difference({now[kSource].row, now[kTarget].row});
  }
  bool kept_version(Side side) const { return before[side].row.version == now[side].row.version; }
};

enum class Verdict { kOpen, kLag, kUnverified, kSettledDrift, kMovingDrift };

class Recheck {
 public:
  Recheck(const Databases& databases, const TablePair& pair, const Differences& candidates,
          int wait_seconds)
      : databases_(databases),
        pair_(pair),
        candidates_(candidates),
        wait_seconds_(wait_seconds),
        reader_(databases, pair),
        leader_(pair.replicated.feeds.front().leader),
        both_ways_(std::ranges::any_of(pair.replicated.feeds,
                                       [&](const Feed& feed) { return feed.leader != leader_; })) {}

  Rechecked run(Tally& tally) {
    suspects_.resize(candidates_.size());
    for (size_t i = 0; i < suspects_.size(); ++i) suspects_[i].index = i;

    Rechecked result;
    std::map<size_t, Difference> drift;
    for (int round = 0; !suspects_.empty(); ++round) {
      set_activity(pair_.name() + ": waiting for replication, to recheck " +
                   counted(static_cast<int64_t>(suspects_.size()), "row"));
      look(round);
      std::vector<Suspect> open;
      for (Suspect& suspect : suspects_) {
        const Verdict verdict = judge(suspect, round);
        tally.lag += verdict == Verdict::kLag;
        if (verdict == Verdict::kUnverified)
          result.unverified.push_back(candidates_[suspect.index]);
        if (verdict == Verdict::kSettledDrift || verdict == Verdict::kMovingDrift) {
          Difference& found = drift[suspect.index];
          found = {*suspect.kind(), candidates_[suspect.index].key, std::nullopt};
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
  // The follower is read first, so that it is never ahead of what the leader then shows.
  void look(int round) {
    Differences keys;
    for (Suspect& suspect : suspects_) {
      keys.push_back(candidates_[suspect.index]);
      suspect.led_before = std::exchange(suspect.led_now, {});
      if (round > 0) suspect.led_now.insert(suspect.now[leader_].row.digest);
    }
    const auto read = [&](Side side) {
      reader_.read(side, keys, /*with_values=*/round >= kFirstCloseRound, [&](size_t i, Row row) {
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
        wait_for_follower(databases_, feed, pair_.tables[other(feed.leader)], wait_seconds_,
                          meanwhile);
      }
    }
    read(other(leader_));
    if (round > 0) wait_for_commits(databases_[leader_], pair_.tables[leader_], wait_seconds_);
    read(leader_);
  }

  // Reads both sides in turn, as fast as it can. Returns early, and true, once every row matched.
  bool sample(const Differences& keys, std::chrono::milliseconds duration) {
    const auto end = std::chrono::steady_clock::now() + duration;
    while (!std::ranges::all_of(suspects_, &Suspect::matched)) {
      if (std::chrono::steady_clock::now() > end) return false;
      show_progress();
      reader_.read(keys, /*with_values=*/false, [&](size_t i, const Both<Row>& rows) {
        suspects_[i].led_now.insert(rows[leader_].digest);
        suspects_[i].match(rows[other(leader_)].digest);
      });
    }
    return true;
  }

  // A trigger can turn one of the leader's rows into another, as by adding 1 to a counter. Then
  // only a row that stood still on one side proves anything.
  bool was_lag(const Suspect& suspect, int round) const {
    const Side follower = other(leader_);
    const bool agrees_now = !suspect.kind();
    const bool agrees_with_before =
        round > 0 && suspect.now[follower].row.digest == suspect.before[leader_].row.digest;
    if (!pair_.replicated.rewritten_on_arrival)
      return suspect.matched || agrees_now || agrees_with_before;
    return agrees_with_before && (suspect.kept_version(leader_) || suspect.kept_version(follower));
  }

  Verdict judge(Suspect& suspect, int round) const {
    const Side follower = other(leader_);
    if (was_lag(suspect, round)) return Verdict::kLag;
    if (round == 0) return Verdict::kOpen;
    if (!suspect.kind()) return round < kRounds ? Verdict::kOpen : Verdict::kUnverified;

    // Where each side follows the other, no order of reading is right, and one more round makes up
    // for it.
    const bool leader_decides = suspect.now[leader_].row.selected && !both_ways_;
    const bool quiet =
        suspect.kept_version(leader_) && (leader_decides || suspect.kept_version(follower));
    suspect.quiet_rounds = quiet ? suspect.quiet_rounds + 1 : 0;
    if (suspect.quiet_rounds > (both_ways_ ? 1 : 0)) return Verdict::kSettledDrift;

    suspect.same_kind_throughout &=
        suspect.kind() ==
        kind_of_difference({suspect.before[kSource].row, suspect.before[kTarget].row});
    const bool stuck = suspect.kind() != kChanged || has_stuck_column(suspect);
    if (round < kRounds) return Verdict::kOpen;
    const bool untouched = suspect.now[follower].row.selected && suspect.kept_version(follower);
    return untouched || (stuck && suspect.same_kind_throughout) ? Verdict::kMovingDrift
                                                                : Verdict::kUnverified;
  }

  // True until the values have been seen twice.
  static bool has_stuck_column(Suspect& suspect) {
    const auto& [source, target] = suspect.now;
    const auto& [old_source, old_target] = suspect.before;
    if (old_source.hashes.empty() || old_target.hashes.empty()) return true;
    suspect.stuck_columns.resize(source.hashes.size(), true);
    for (size_t i = 0; i < source.hashes.size(); ++i) {
      if (source.hashes[i] == target.hashes[i] || source.hashes[i] != old_source.hashes[i] ||
          target.hashes[i] != old_target.hashes[i]) {
        suspect.stuck_columns[i] = false;
      }
    }
    return std::count(suspect.stuck_columns.begin(), suspect.stuck_columns.end(), true) > 0;
  }

  const Databases& databases_;
  const TablePair& pair_;
  const Differences& candidates_;
  const int wait_seconds_;
  const RowReader reader_;
  const Side leader_;
  const bool both_ways_;
  std::vector<Suspect> suspects_;
};

}  // namespace

Rechecked recheck(const Databases& databases, const TablePair& pair, const Differences& candidates,
                  int wait_seconds, Tally& tally) {
  return Recheck(databases, pair, candidates, wait_seconds).run(tally);
}

}  // namespace hellpk::cli

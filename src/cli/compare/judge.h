// Whether a row that differed was lag or drift, from what was seen of it in each round.
#pragma once

#include <set>

#include "cli/compare/difference.h"

namespace hellpk::cli {

// A value that flips at random is taken for drift once in 4^kRounds times.
inline constexpr int kRounds = 12;

// A row as seen at one moment, with its values reduced to hashes.
struct Sighting {
  Row row;
  std::vector<size_t> hashes;
};

struct Suspect {
  size_t index = 0;
  Both<Sighting> before;
  Both<Sighting> now;
  Both<std::string> last_tuple;  // Row::tuple(), until a lookup finds no row
  std::vector<bool> stuck_columns;
  bool same_kind_throughout = true;
  int quiet_rounds = 0;
  // The upstream's digests in this round and the last. The replica is known to be past older ones.
  std::set<std::string> upstream_now;
  std::set<std::string> upstream_before;
  bool matched = false;

  void match(const std::string& digest) {
    matched |= upstream_now.contains(digest) || upstream_before.contains(digest);
  }

  std::optional<Kind> kind() const {
    return kind_of_difference({now[kSource].row, now[kTarget].row});
  }
  bool kept_version(Side side) const { return before[side].row.version == now[side].row.version; }
};

enum class Verdict { kOpen, kLag, kUnverified, kSettledDrift, kMovingDrift };

struct Judge {
  Side upstream = kSource;
  bool both_ways = false;
  bool rewritten_on_arrival = false;
  // A row may change and change back with no new version: a view's, or the copies of one with no
  // key.
  bool has_weak_versions = false;

  // Call it once in each round, from 0, until the verdict is not kOpen. That is so by kRounds.
  Verdict judge(Suspect& suspect, int round) const;

 private:
  bool was_lag(const Suspect& suspect, int round) const;
};

}  // namespace hellpk::cli

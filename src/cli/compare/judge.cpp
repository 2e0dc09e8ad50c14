// Each round waits until the replica has applied all that the upstream showed at the last look, and
// looks again. A row is judged by the first of these that holds:
//
// - The replica had a row that the upstream had too, recently enough for lag to explain. It was
// lag.
//   A busy row never waits for a look, so from the second round on both sides are also sampled.
// - The upstream's row kept its version, so nothing about it is in flight. It is drift. An absent
// row
//   has no version, and may have come and gone: then the replica's row must have kept its own.
// - In the last round replication still leaves the replica's row alone, or the row was missing or
//   extra at every look, or a column stood still and differed at every look. It is drift.
// - The rounds are over. The row is unverified.
#include "cli/compare/judge.h"

#include <algorithm>
#include <cassert>

namespace hellpk::cli {
namespace {

// True until the values have been seen twice.
bool has_stuck_column(Suspect& suspect) {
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

}  // namespace

// A trigger can turn one of the upstream's rows into another, as by adding 1 to a counter. Then
// only a row that stood still on one side proves anything.
bool Judge::was_lag(const Suspect& suspect, int round) const {
  const Side replica = other(upstream);
  const bool agrees_now = !suspect.kind();
  const bool agrees_with_before =
      round > 0 && suspect.now[replica].row.content() == suspect.before[upstream].row.content();
  if (!rewritten_on_arrival) return suspect.matched || agrees_now || agrees_with_before;
  return agrees_with_before && (suspect.kept_version(upstream) || suspect.kept_version(replica));
}

Verdict Judge::judge(Suspect& suspect, int round) const {
  assert(round >= 0 && round <= kRounds);
  const Side replica = other(upstream);
  if (was_lag(suspect, round)) return Verdict::kLag;
  if (round == 0) return Verdict::kOpen;
  if (!suspect.kind()) return round < kRounds ? Verdict::kOpen : Verdict::kUnverified;

  // Where each side follows the other, no order of reading is right, and one more round makes up
  // for it.
  const bool upstream_decides =
      suspect.now[upstream].row.selected && !both_ways && !has_weak_versions;
  const bool quiet =
      suspect.kept_version(upstream) && (upstream_decides || suspect.kept_version(replica));
  suspect.quiet_rounds = quiet ? suspect.quiet_rounds + 1 : 0;
  if (suspect.quiet_rounds > (both_ways ? 1 : 0)) return Verdict::kSettledDrift;

  suspect.same_kind_throughout &=
      suspect.kind() ==
      kind_of_difference({suspect.before[kSource].row, suspect.before[kTarget].row});
  const bool stuck =
      !has_weak_versions && (suspect.kind() != kChanged || has_stuck_column(suspect));
  if (round < kRounds) return Verdict::kOpen;
  const bool untouched = suspect.now[replica].row.selected && suspect.kept_version(replica);
  return untouched || (stuck && suspect.same_kind_throughout) ? Verdict::kMovingDrift
                                                              : Verdict::kUnverified;
}

}  // namespace hellpk::cli

// The lines that sum up a table.
#include <algorithm>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/comparison.h"

namespace hellpk::cli {

// Whether changes from a third server may be on their way to one side, and not through the other.
static bool may_lag_unseen(const Replicated& replicated, Side side) {
  return replicated.feeds.empty() || std::ranges::any_of(replicated.feeds, [&](const Feed& feed) {
           return feed.subscription && feed.upstream != side;
         });
}

void summarize(const TablePair& pair, const Tally& tally, const std::string& reading) {
  note(pair.name() + ": " + tally.text() + " (" + reading + ')');
  if (tally.lag > 0) note("  " + counted(tally.lag, "row") + " differed only by replication lag");
  if (tally.unverified > 0) {
    note("  never seen to agree, and changing too fast to tell lag from drift: " +
         join(tally.unverified_keys, " ") +
         (tally.unverified > std::ssize(tally.unverified_keys) ? " ..." : ""));
  }
  if (pair.published_rows(kSource) || pair.published_rows(kTarget))
    note("  only the published rows were compared");
  const Replicated& replicated = pair.replicated;
  for (const Side side : kSides) {
    const auto& published = replicated.published[side];
    if (pair.tables[side].includes_heirs()) {
      note(std::string("  with the rows of the tables that inherit from it in ") + label_of(side));
    }
    if (tally.total() == 0) continue;
    if (const auto& name = replicated.awaiting_refresh[side]) {
      note("  subscription " + *name + " will copy it, or a part of it, only once it is refreshed");
    }
    if (published && !published->sends_every_change()) {
      note("  the publication leaves out some kinds of change, which may explain this");
    }
    if (replicated.outside_subscription[side] && may_lag_unseen(replicated, side)) {
      note(fill(
          "  this may be lag: {other} cannot tell how far subscription {name} in {side} is behind",
          {{"other", label_of(other(side))},
           {"name", *replicated.outside_subscription[side]},
           {"side", label_of(side)}}));
    }
  }
}

}  // namespace hellpk::cli

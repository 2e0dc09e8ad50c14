// Tells drift from replication lag, by looking at the rows again.
#pragma once

#include "cli/compare/rows.h"

namespace hellpk::cli {

// The candidates that were not lag, in order.
struct Rechecked {
  // One that changes too often to tell whether a change is in flight has no settled versions.
  Differences drift;
  // They changed at every look, and the two sides were never seen to agree.
  Differences unverified;
};

// Counts every candidate in `tally`. Neither connection may be in a transaction.
Rechecked recheck(const Databases& databases, const TablePair& pair, const Differences& candidates,
                  int wait_seconds, Tally& tally);

}  // namespace hellpk::cli

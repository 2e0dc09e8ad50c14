// Tells drift from replication lag, by looking at the rows again.
#pragma once

#include "cli/compare/rows.h"

namespace hellpk::cli {

// Returns the candidates that outlast replication, in order, and counts the others in `tally`.
// One that changes too often to tell whether a change is in flight gets no settled versions.
// Neither connection may be in a transaction.
Differences recheck(const Databases& databases, const TablePair& pair,
                    const Differences& candidates, int wait_seconds, Tally& tally);

}  // namespace hellpk::cli

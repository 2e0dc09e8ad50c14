// Says what a publication keeps from its subscriber.
#pragma once

#include "cli/compare/plan.h"

namespace hellpk::cli {

// The pair must have been planned without --published.
// Of the rows and columns that the pair compares: "the table", "some rows", "column note" and so
// on. Nothing if replication carries them all, or if neither side subscribes to the other.
std::optional<std::string> withheld(const TablePair& pair);

}  // namespace hellpk::cli

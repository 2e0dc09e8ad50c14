// Advances TARGET's sequences, which no logical replication carries.
#pragma once

#include "cli/compare/plan.h"
#include "cli/completeness/sequences.h"

namespace hellpk::cli {

// Looks only at the sequences that these tables own, or use in a default, and only at how far
// they have come.
SequenceOutcome compare_sequences_of(const Databases& databases,
                                     const std::vector<const TablePair*>& pairs);

// Moves, or prints the SQL that moves, those that are behind. Returns a line for each fault that
// remains. Neither connection may be in a transaction.
std::vector<std::string> advance_sequences(Connection& target, const SequenceOutcome& outcome,
                                           const RepairOptions& options);

}  // namespace hellpk::cli

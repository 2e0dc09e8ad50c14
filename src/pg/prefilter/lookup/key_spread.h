// Estimates how many of an Append's scans one key will pass, which decides what a gate saves.
#pragma once

#include <optional>
#include <span>

#include "pg/prefilter/lookup/gate_match.h"

namespace hellpk::pg::prefilter {

// `matches` has an entry for each scan, and `first` is one of them. Returns the share of the scans
// that have a typical key, and sets each one's false-positive rate: 1 if its filter refuses
// nothing. For costs only: the gate asks again when it runs.
double estimate_key_spread(PlannerInfo* root, const AppendPath* append, const Match& first,
                           std::span<const std::optional<Match>> matches, std::span<double> rates);

}  // namespace hellpk::pg::prefilter

// Finds the prefilter that can gate a scan.
#pragma once

#include <optional>

#include "pg/prefilter/lookup/conditions.h"

namespace hellpk::pg::prefilter {

// Every row of the scan must have the key.
struct Match {
  IndexOptInfo* prefilter;
  Key key;
  int array_qual;  // see kGateArrayQuals
};

// Prefers a single key to an array. Given `like`, accepts only conditions on that same key.
std::optional<Match> find_match(PlannerInfo* root, Path* scan, const Match* like = nullptr);

// Says why the prefilters of the table, or of its partitions, will not be used.
void report_ungated(PlannerInfo* root, const RelOptInfo* table);

}  // namespace hellpk::pg::prefilter

// Finds the condition of a scan that a prefilter can answer.
#pragma once

#include <optional>

#include "pg/prefilter/index/key_hash.h"

extern "C" {
#include <nodes/pathnodes.h>
}

namespace hellpk::pg::prefilter {

// `column = key` or `column = ANY (key)`, which every row of the scan must satisfy.
struct Match {
  IndexOptInfo* prefilter;
  RestrictInfo* condition;
  Expr* key;
  KeyType key_type;
  bool is_array;
  int array_qual;  // see kGateArrayQuals
};

// Prefers a single key to an array. Given `like`, accepts only a condition on that same key.
std::optional<Match> find_match(PlannerInfo* root, Path* scan, const Match* like = nullptr);

}  // namespace hellpk::pg::prefilter

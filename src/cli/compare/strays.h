// Joins the findings of jobs that divided one side by pages, and the other by an integer key.
//
// A stray row lies on one job's pages, and has a key of another's. Each of the two finds it on one
// side only. So a key that is both missing and extra is on both sides, and a lookup tells whether
// its rows differ. Every other finding is a difference as it stands.
#pragma once

#include "cli/compare/methods.h"

namespace hellpk::cli {

class Strays {
 public:
  // Of findings, which are all held until the end.
  static constexpr int64_t kMost = 2'000'000;

  void add(const Differences& findings);
  // Hands over the differences in the order of their keys.
  void resolve(const Databases& databases, const TablePair& pair, const Consumer& consume);

 private:
  std::vector<std::pair<int64_t, Kind>> findings_;
};

}  // namespace hellpk::cli

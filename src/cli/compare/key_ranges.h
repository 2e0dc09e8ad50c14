// Cuts a table into ranges of its key, one for each job of a comparison by the extension.
#pragma once

#include "cli/compare/plan.h"

namespace hellpk::cli {

struct KeyRange {
  // The texts of the first key in it, and of the first beyond it. Empty is no bound.
  std::vector<std::string> lower;
  std::vector<std::string> upper;
  Both<std::optional<std::string>> condition;  // nothing for the whole table
  // To test that condition, each job has to scan the whole table. Where an integer key lies nearly
  // in order, and the other side has a tree, these select the pages that hold most of the range
  // instead. They too cover every row once: see strays.h.
  Both<std::optional<std::string>> pages;
};

// At most `count` ranges, of about equal size and in order, that hold every row once. Just one
// unless both sides are sure to order the keys alike.
std::vector<KeyRange> split_by_key(const Databases& databases, const TablePair& pair, size_t count);

}  // namespace hellpk::cli

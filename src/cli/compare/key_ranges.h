// Cuts a table into ranges of its key, one for each job of a comparison by the extension.
#pragma once

#include "cli/compare/plan.h"

namespace hellpk::cli {

struct KeyRange {
  // The texts of the first key in it, and of the first beyond it. Empty is no bound.
  std::vector<std::string> lower;
  std::vector<std::string> upper;
  Both<std::optional<std::string>> condition;  // nothing for the whole table
};

// At most `count` ranges, of about equal size and in order, that hold every row once. Just one
// unless both sides are sure to order the keys alike.
std::vector<KeyRange> split_by_key(const Databases& databases, const TablePair& pair, size_t count);

}  // namespace hellpk::cli

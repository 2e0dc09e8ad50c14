// What follows the repair of the rows: sequences, large objects, and the list of what is left.
#pragma once

#include "cli/compare/plan.h"

namespace hellpk::cli {

struct RepairedRows {
  std::vector<const TablePair*> tables;  // those that changed
  int64_t changes = 0;
  bool still_differ = false;
};

// Returns whether TARGET now lacks nothing that the options cover. The rows are committed by now,
// so an error is one more thing left, and is not thrown.
bool complete_repair(const Databases& databases, const Plan& plan, const RepairedRows& rows,
                     const RepairOptions& options);

}  // namespace hellpk::cli

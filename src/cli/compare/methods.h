// The two ways to find the rows that differ. Each reads one table on both sides, hands over the
// differences in batches, and says what it read. `consume` must not use the connections.
#pragma once

#include "cli/compare/difference.h"
#include "cli/compare/plan.h"

namespace hellpk::cli {

using Consumer = std::function<void(const Differences&)>;

// Pairs of connections, on the same two snapshots, that have the table locked. There is at least
// one.
using Jobs = std::vector<const Databases*>;

struct Reading {
  int64_t rows = 0;
  std::string method;
};

// Carries the reconciliation protocol's messages between the two servers.
Both<Reading> compare_by_extension(const Jobs& jobs, const TablePair& pair,
                                   const CompareOptions& options, const Consumer& consume);

Both<Reading> compare_by_sql(const Jobs& jobs, const TablePair& pair, const Consumer& consume);

}  // namespace hellpk::cli

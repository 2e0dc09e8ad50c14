// The ways to find the keys whose rows differ. Each reads both sides of one table, hands over the
// differences in batches, and says what it read.
#pragma once

#include "cli/compare/difference.h"
#include "cli/compare/plan.h"

namespace hellpk::cli {

using Consumer = std::function<void(const Differences&)>;

struct Reading {
  int64_t rows = 0;
  std::string method;
};

using Method = Both<Reading>(const Databases&, const TablePair&, const CompareOptions&,
                             const Consumer&);

// Carries the reconciliation protocol's messages between the two servers.
Method compare_by_extension;
// Lists every key, with its row's digest, on both sides. It is slower, and serves where the
// extension's hashes would not do: see Databases::as_bytes().
Method compare_by_listing;

}  // namespace hellpk::cli

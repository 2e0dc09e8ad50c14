// The health of the subscriptions by which one side follows the other.
#pragma once

#include "cli/compare/plan.h"
#include "cli/completeness/finding.h"

namespace hellpk::cli {

struct SubscriptionTrouble {
  Side subscriber = kTarget;
  Subscription subscription;
  Finding finding;  // "disabled", "failing", or "copying" for one table
  std::string hint;
  std::string table_oid;      // the subscriber's, if the trouble is with one table
  std::string copy_errors{};  // how often a first copy has failed

  // Whether no change at all arrives.
  bool stops_replication() const { return table_oid.empty(); }
};

// Whether it keeps changes from the pair's tables.
bool affects(const SubscriptionTrouble& trouble, const TablePair& pair);

// Returns at once where the state is plain. A worker that is down is given a few seconds to come
// back, but no more than `wait_seconds`. Neither connection may be in a transaction.
std::vector<SubscriptionTrouble> check_subscriptions(const Databases& databases,
                                                     int wait_seconds = 60);

// Waits while one of the tables is being copied for the first time, since all its rows would seem
// to be missing, and keeps `troubles` up to date. Unless they all finish within --wait and without
// a further failure, it returns the reason, and `troubles` tells which have not.
std::optional<std::string> await_first_copies(const Databases& databases,
                                              const std::vector<TablePair>& pairs,
                                              std::vector<SubscriptionTrouble>& troubles);

// The first that keeps changes from the pair's tables, or null.
const SubscriptionTrouble* trouble_with(const TablePair& pair,
                                        const std::vector<SubscriptionTrouble>& troubles);

}  // namespace hellpk::cli

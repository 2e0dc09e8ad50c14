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
  std::string table_oid;  // the subscriber's, if the trouble is with one table

  // Whether no change at all arrives.
  bool stops_replication() const { return table_oid.empty(); }
};

// Whether it keeps changes from the pair's tables.
bool affects(const SubscriptionTrouble& trouble, const TablePair& pair);

// Returns at once where the state is plain. A worker that is down is given a few seconds to come
// back, but no more than `wait_seconds`. Neither connection may be in a transaction.
std::vector<SubscriptionTrouble> check_subscriptions(const Databases& databases,
                                                     int wait_seconds = 60);

}  // namespace hellpk::cli

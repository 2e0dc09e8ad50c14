// Runs the checks beyond tables' rows, and shows what they find.
#pragma once

#include "cli/compare/plan.h"
#include "cli/completeness/inventory.h"
#include "cli/completeness/subscriptions.h"
#include "cli/diff/summary.h"

namespace hellpk::cli {

// Neither connection may be in a transaction during any of these calls.
class Checks {
 public:
  Checks(const Databases& databases, const DiffOptions& options, Summary& summary)
      : databases_(databases), options_(options), summary_(summary) {}

  // Comes first, and speaks at once. Where only rows are compared, a trouble is only a warning,
  // and without --all only if it affects the `named` tables.
  void look_at_subscriptions(const std::vector<TablePair>& named = {});
  // Where only rows are compared: waits for the first copies of the tables. Those that do not
  // finish count as errors.
  void remove_uncopied(std::vector<TablePair>& pairs);
  // Why a wait for the subscriptions that feed the table would be in vain, if it would.
  const SubscriptionTrouble* trouble_with(const TablePair& pair) const;
  // Comes last, once the rows have been compared.
  void run_the_rest(const Plan& plan);

 private:
  void attempt(const char* name, const std::function<void(CheckResult&)>& check);
  std::vector<std::string> tables_newer_than(const Plan& plan);
  Outcome check_schema(const Standby& standby);
  void check_large_objects(CheckResult& result, const Standby& standby) const;
  Outcome conclude_subscriptions(const Plan& plan);
  Standby find_standby(const Plan& plan) const;
  const Inventory& inventory();
  void show(const Finding& finding) const;
  void announce(const SubscriptionTrouble& trouble, const std::vector<TablePair>& named);

  const Databases& databases_;
  const DiffOptions& options_;
  Summary& summary_;
  const Selection* selection_ = nullptr;
  std::optional<Inventory> inventory_;
  std::vector<SubscriptionTrouble> troubles_;
  double watched_seconds_ = 0;
};

}  // namespace hellpk::cli

// The routes by which changes reach SOURCE and TARGET, and which of them rule out a repair.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/compare/plan.h"

namespace hellpk::cli {

// Only replication from SOURCE straight to TARGET can be waited for. With changes on their way by
// any other route, a repair would undo them or collide with them.
//
// The servers in between cannot be seen. So SOURCE counts as downstream of TARGET if anything
// replicates into its table, and anything may replicate out of TARGET's.
class Routes {
 public:
  Routes(const Databases& databases, const std::vector<std::string>& ignored_origins);

  // Throws if the table has such a route.
  void check(const TablePair& pair) const;

 private:
  void check_into_target(const TablePair& pair) const;
  void check_from_target_to_source(const TablePair& pair) const;

  const Databases& databases_;
  // A replication origin that no subscription owns, and so shows another tool at work.
  Both<std::optional<std::string>> other_origin_;
  bool source_is_standby_of_target_ = false;
};

}  // namespace hellpk::cli

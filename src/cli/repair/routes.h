// The routes by which changes reach SOURCE and TARGET, and which of them rule out a repair.
#pragma once

#include "cli/compare/plan.h"

namespace hellpk::cli {

// Only replication from SOURCE straight to TARGET can be waited for. With changes on their way by
// any other route, a repair would undo them or collide with them, so this throws.
//
// The servers in between cannot be seen. So SOURCE counts as downstream of TARGET if anything
// replicates into its table, and anything may replicate out of TARGET's.
void check_routes(const Databases& databases, const std::vector<TablePair>& pairs,
                  const std::vector<std::string>& ignored_origins);

}  // namespace hellpk::cli

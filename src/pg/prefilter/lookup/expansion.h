// Gives a starting statement the partitions that its lookups need.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <executor/executor.h>
}

namespace hellpk::pg::prefilter {

// Calls `start`, for a private copy of the plan if that has lookups. `positioned` says that WHERE
// CURRENT OF may name the statement.
void start_with_lookups_expanded(QueryDesc* query, int flags, bool positioned,
                                 ExecutorStart_hook_type start);

}  // namespace hellpk::pg::prefilter

// What would make pg_repack fail half way, or do harm.
#pragma once

#include "cli/repack/table.h"

namespace hellpk::cli::repack {

// Throws an error that names the reasons, with a hint for each.
void refuse_if_unsafe(Connection& database, const Table& table,
                      const std::vector<std::string>& trusted_triggers);

}  // namespace hellpk::cli::repack

// hellpk repair.
#pragma once

#include "cli/command.h"
#include "cli/compare/options.h"

namespace hellpk::cli {

ExitStatus run_repair(const RepairOptions& options);

}  // namespace hellpk::cli

// hellpk diff.
#pragma once

#include "cli/command.h"
#include "cli/compare/options.h"

namespace hellpk::cli {

ExitStatus run_diff(DiffOptions options);

}  // namespace hellpk::cli

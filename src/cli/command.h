// What a subcommand gives to main().
#pragma once

#include <functional>

namespace CLI {
class App;
}

namespace hellpk::cli {

enum class ExitStatus { kDone = 0, kDifferent = 1, kError = 2 };

// Runs once the arguments are parsed. Whatever it throws is printed, and ends with kError.
using Action = std::function<ExitStatus()>;

// Each adds its options to the subcommand that it is given.
Action declare_diff(CLI::App& app);
Action declare_repair(CLI::App& app);
Action declare_repack(CLI::App& app);

}  // namespace hellpk::cli

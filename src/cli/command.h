// What a subcommand gives to main().
#pragma once

#include <functional>
#include <vector>

namespace CLI {
class App;
}

namespace hellpk::cli {

enum class ExitStatus { kDone = 0, kDifferent = 1, kError = 2 };

// Runs once the arguments are parsed. Whatever it throws is printed, and ends with kError.
using Action = std::function<ExitStatus()>;

// Define one at namespace scope. `declare` adds the options to the subcommand it is given.
struct Command {
  Command(const char* name, const char* summary, Action (*declare)(CLI::App&))
      : name(name), summary(summary), declare(declare) {
    all().push_back(this);
  }

  static std::vector<const Command*>& all() {
    static std::vector<const Command*> commands;
    return commands;
  }

  const char* name;
  const char* summary;
  Action (*declare)(CLI::App&);
};

}  // namespace hellpk::cli

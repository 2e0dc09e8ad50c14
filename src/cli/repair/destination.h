// Where the repair's SQL goes: to standard output, or to TARGET.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/compare/options.h"

namespace hellpk::cli {

// One transaction, which has begun. Unless it is committed, it is rolled back.
class Destination {
 public:
  virtual ~Destination() = default;

  virtual void run(const std::string& statements) = 0;
  // Takes the locks that the program needs ahead of it, where that can be done more gently.
  virtual void lock(const std::vector<std::string>& tables) = 0;
  virtual void commit() = 0;
};

// `compared` is the connection through which TARGET was read.
std::unique_ptr<Destination> print_script(const RepairOptions& options, Connection& compared);
std::unique_ptr<Destination> apply_to_target(const RepairOptions& options, Connection& compared);

}  // namespace hellpk::cli

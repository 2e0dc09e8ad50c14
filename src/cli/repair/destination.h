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
  // Keeps other writers out of the tables, given as for a FROM clause.
  virtual void lock(const std::vector<std::string>& tables) = 0;
  virtual void commit() = 0;
};

std::unique_ptr<Destination> print_script(const std::string& client_encoding);
std::unique_ptr<Destination> apply_to_target(const RepairOptions& options);

}  // namespace hellpk::cli

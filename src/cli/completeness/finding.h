// What the checks beyond tables' rows have to say.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/db/databases.h"

namespace hellpk::cli {

// One way in which TARGET is not a complete copy.
struct Finding {
  std::string problem;  // such as "missing" or "invalid"
  std::string object;   // such as "index" or "sequence"
  std::string table;    // quoted; empty unless the object is a part of a table
  std::string name;     // quoted
  std::string detail;

  // "missing index public.orders by_date: USING btree (placed)", safe to print.
  std::string line() const;
  bool operator==(const Finding&) const = default;
};

// Of one check.
struct Outcome {
  int64_t compared = 0;
  std::vector<Finding> findings;
  std::vector<std::string> errors;   // what could not be compared, and why
  std::vector<std::string> remarks;  // differences that take nothing from the copy
};

// No other replication carries more than rows, so only a physical standby can lag in these checks.
struct Standby {
  std::optional<Side> side;  // nothing unless one side is the other's standby
  // Returns once it has replayed all that the other side has done.
  std::function<void()> catch_up;
};

}  // namespace hellpk::cli

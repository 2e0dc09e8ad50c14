// What the user asked of diff or repair.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/db/databases.h"

namespace hellpk::cli {

struct CompareOptions {
  Both<std::string> conninfo;
  std::vector<std::string> tables;
  bool all = false;
  // Each element is a comma-separated list, as typed.
  std::vector<std::string> key;
  std::vector<std::string> columns;
  std::vector<std::string> excluded_columns;
  std::optional<std::string> where;
  bool sha256 = false;
  bool scan = false;
  bool ignore_lag = false;  // only diff offers it
  int wait_seconds = 60;
};

struct DiffOptions : CompareOptions {
  bool json = false;
  bool values = false;
};

struct RepairOptions : CompareOptions {
  bool apply = false;
  bool delete_extra = false;
  bool disable_triggers = false;
  bool lock_source = false;
  std::optional<int64_t> max_changes;
  std::vector<std::string> ignored_origins;
  std::vector<std::string> trusted_triggers;
};

}  // namespace hellpk::cli

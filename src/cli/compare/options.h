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
  // Patterns, as for pg_dump.
  std::vector<std::string> schemas;
  std::vector<std::string> excluded_tables;
  // Each element is a comma-separated list, as typed. A key's may begin with "TABLE:".
  std::vector<std::string> key;
  std::vector<std::string> columns;
  std::vector<std::string> excluded_columns;
  std::optional<std::string> where;
  bool sha256 = false;
  bool scan = false;
  bool ignore_lag = false;  // only diff offers it
  bool no_extension = false;
  bool rows_only = false;
  bool published = false;  // Leave out the tables, columns and rows that a publication withholds.
  // The caller reports the tables and columns that only one side has, so the plan passes over them.
  // It then takes materialized views too.
  bool checks_schema = false;
  // The OIDs of subscriptions in TARGET that count as SOURCE's, though it may lack their slots.
  std::vector<std::string> assumed_subscriptions;
  int jobs = 1;
  int wait_seconds = 60;
};

struct DiffOptions : CompareOptions {
  bool json = false;
  bool values = false;
  bool summary = false;
  int64_t limit = INT64_MAX;
  std::optional<std::string> report;
};

struct RepairOptions : CompareOptions {
  bool apply = false;
  bool delete_extra = false;
  bool disable_triggers = false;
  bool lock_source = false;
  bool stops_after_rows = false;
  bool resync = false;
  std::string source_snapshot;  // set by --resync
  std::optional<int64_t> max_changes;
  std::vector<std::string> ignored_origins;
  std::vector<std::string> trusted_triggers;
  std::vector<std::string> trusted_subscriptions;
};

}  // namespace hellpk::cli

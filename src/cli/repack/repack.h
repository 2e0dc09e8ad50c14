// Takes one table through measuring, pg_repack and checking.
#pragma once

#include "cli/repack/table.h"

namespace hellpk::cli::repack {

struct Options {
  std::string database;  // the connection string
  bool dry_run = false;
  bool force = false;
  bool quiet = false;
  int wait_seconds = 60;
  std::vector<std::string> trusted_triggers;
  std::string program = "pg_repack";
};

// Prints one line about the table, or throws.
void repack_if_decayed(Connection& database, const Table& table, const Options& options);

}  // namespace hellpk::cli::repack

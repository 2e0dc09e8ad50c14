// Where the repair's SQL goes: to TARGET with --apply, and otherwise to standard output.
#pragma once

#include "cli/compare/options.h"
#include "cli/db/connection.h"

namespace hellpk::cli {

// SOURCE discards its log on the strength of a commit by --resync, so no crash may undo that.
inline constexpr const char* kCommitDurably = R"(
  SELECT set_config('synchronous_commit', 'local', true)
  WHERE current_setting('synchronous_commit') = 'off')";

// One transaction, which has begun. Unless it is committed, it is rolled back.
class Destination {
 public:
  // `compared` is the connection through which TARGET was read.
  Destination(const Connection& compared, const RepairOptions& options);

  void run(const std::string& statements);
  // The program locks its tables itself. This takes those locks ahead of it, and more gently than a
  // script can. Each table is given as for a FROM clause.
  void lock(const std::vector<std::string>& tables);
  void commit();

 private:
  const Connection& compared_;
  const int wait_seconds_;
  std::optional<Connection> target_;  // nothing for a script
};

}  // namespace hellpk::cli

// hellpk repack DATABASE [TABLE...]
#include "cli/command.h"

#include <CLI/CLI.hpp>

#include "cli/base/console.h"
#include "cli/base/interrupt.h"
#include "cli/repack/repack.h"

namespace hellpk::cli::repack {
namespace {

struct Arguments {
  std::vector<std::string> tables;
  Options options;
};

// One table's failure does not keep the others waiting for the next run.
ExitStatus run(const Arguments& arguments) {
  Connection database("database", arguments.options.database, arguments.options.wait_seconds);
  const std::vector<Table> tables = find_tables(database, arguments.tables);
  if (tables.empty()) note("hellpk: this database has no clustered or attached table");

  ExitStatus status = ExitStatus::kDone;
  for (const Table& table : tables) {
    check_for_interrupt();
    try {
      repack_if_decayed(database, table, arguments.options);
    } catch (const std::runtime_error& error) {
      // There is only one database, so the table's name can take the place of its label.
      const std::string message = error.what();
      const std::string label = database.label() + ": ";
      note("hellpk: " + table.name + ": " +
           message.substr(message.starts_with(label) ? label.size() : 0));
      status = ExitStatus::kError;
      if (!database.is_open()) break;
    }
  }
  return status;
}

}  // namespace
}  // namespace hellpk::cli::repack

namespace hellpk::cli {

Action declare_repack(CLI::App& app) {
  auto arguments = std::make_shared<repack::Arguments>();
  repack::Options& options = arguments->options;
  app.add_option("DATABASE", options.database, "A connection string, URI or database name")
      ->required();
  app.add_option("TABLE", arguments->tables,
                 "Clustered or attached tables, or partitions; all by default");
  app.add_flag("-n,--dry-run", options.dry_run, "Measure and check, but change nothing");
  app.add_flag("-f,--force", options.force, "Repack even where locality is good");
  app.add_flag("-q,--quiet", options.quiet, "Print no progress");
  app.add_option("--wait-timeout", options.wait_seconds,
                 "How long to wait for a lock, an older transaction, or the replay to gain ground")
      ->type_name("SECONDS")
      ->check(CLI::Range(1, 86400))
      ->capture_default_str();
  app.add_option("--trust-trigger", options.trusted_triggers,
                 "A row trigger that never writes to its own table; repeatable")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.add_option("--pg-repack", options.program, "The pg_repack program to run")
      ->type_name("PATH")
      ->capture_default_str();
  return [arguments] { return repack::run(*arguments); };
}

}  // namespace hellpk::cli

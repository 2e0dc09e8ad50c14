// The command lines of diff and repair.
#include <CLI/CLI.hpp>

#include "cli/base/console.h"
#include "cli/command.h"
#include "cli/diff/diff.h"
#include "cli/repair/repair.h"

namespace hellpk::cli {
namespace {

constexpr const char* kDiffHelp =
    R"(Prints "missing|extra|changed TABLE KEY" for each row that differs. A missing row is
only in SOURCE, an extra one only in TARGET. Neither database needs the extension.

With --all it says whether TARGET is a complete copy, and so also compares sequences,
large objects, materialized views and the schema, and checks the subscription.

Exit status: 0 equal, 1 different, 2 an error or something that could not be compared.

Examples:
  hellpk diff "host=primary dbname=shop" "host=replica dbname=shop" --all
  hellpk diff shop shop_copy orders --values --exclude-columns updated_at
  hellpk diff shop shop_copy events --key device,seen_at --where "device < 100" --json)";

constexpr const char* kRepairHelp =
    R"(Prints the SQL that makes TARGET match SOURCE. With --apply it runs the SQL as one
transaction, which commits only if the rows then match and no other row has changed.

Exit status: 0 equal or repaired, 1 differences remain, 2 an error (TARGET is unchanged).

Examples:
  hellpk repair shop shop_copy orders > repair.sql
  hellpk repair "host=primary dbname=shop" "host=replica dbname=shop" --all \
      --apply --delete --max-changes 1000)";

CLI::Option* add_list(CLI::App& app, const char* name, std::vector<std::string>& lists,
                      const char* help) {
  return app.add_option(name, lists, help)->allow_extra_args(false)->type_name("A,B");
}

void add_shared_options(CLI::App& app, CompareOptions& options) {
  app.add_option("SOURCE", options.conninfo[kSource], "Connection string, URI or database name")
      ->required();
  app.add_option("TARGET", options.conninfo[kTarget], "Likewise, for the copy")->required();
  app.add_option("TABLE", options.tables,
                 "Tables or views, named as in SQL; OLD=NEW pairs two names");
  app.add_flag("--all", options.all, "The whole database");
  add_list(app, "--schema", options.schemas,
           "Every table in the schemas that match, as for pg_dump")
      ->type_name("PATTERN");
  add_list(app, "--exclude-table", options.excluded_tables,
           "Leave out the tables that match, as for pg_dump")
      ->type_name("PATTERN");
  add_list(app, "--key", options.key, "Columns that identify a row (default: the primary key)")
      ->type_name("[TABLE:]A,B");
  add_list(app, "--columns", options.columns, "Compare only these columns, and the key");
  add_list(app, "--exclude-columns", options.excluded_columns, "Leave these columns out");
  app.add_option("--where", options.where, "Compare only the rows that pass this condition")
      ->type_name("SQL");
  app.add_flag("--sha256", options.sha256, "Hash with SHA-256, where writers are not trusted");
  app.add_flag("--scan", options.scan, "Read the rows even where a fingerprint tree exists");
  app.add_flag("--no-extension", options.no_extension,
               "Compare in plain SQL, even where both sides have the extension");
  app.add_option("-j,--jobs", options.jobs,
                 "Connections to each side, which share the work (default: 1)")
      ->type_name("N")
      ->check(CLI::Range(1, 64).description(""));
  app.add_option("--wait", options.wait_seconds,
                 "Longest wait for replication and locks, in all (default: 60)")
      ->type_name("SECONDS")
      ->check(CLI::Range(1, 1000000).description(""));
}

void check_resync_options(const CLI::App& app) {
  for (const std::string name : {"--where", "--columns", "--schema", "--exclude-table"}) {
    if (app.count(name) == 0) continue;
    throw std::runtime_error("--resync cannot be used with " + name +
                             "\nDETAIL: It skips all the changes that the subscription has yet to "
                             "apply, so it must repair every published row and column.");
  }
  if (app.count("--lock-source") > 0) {
    throw std::runtime_error(
        "--resync cannot be used with --lock-source\nHINT: Leave that out. It repairs to one "
        "snapshot, so no row has to stand still.");
  }
}

template <typename Options>
Action action(std::shared_ptr<Options> options, auto run) {
  return [options = std::move(options), run] {
    options->all |= !options->schemas.empty();
    // Not left to the parser, since a TABLE may be a piece of a connection string, as is said
    // first.
    if (!options->tables.empty() && options->all)
      throw std::runtime_error("name a TABLE, or pass --all or --schema, but not both");
    if (options->tables.empty() && !options->all)
      throw std::runtime_error("name a TABLE, or pass --all");
    try {
      return run(*options);
    } catch (...) {
      clear_progress();
      throw;
    }
  };
}

}  // namespace

Action declare_diff(CLI::App& app) {
  const auto options = std::make_shared<DiffOptions>();
  add_shared_options(app, *options);
  app.add_flag("--rows", options->rows_only, "Only tables' rows: no sequences, schema and so on");
  app.add_flag("--published", options->published,
               "Only the rows and columns that replication carries");
  app.add_flag("--ignore-lag", options->ignore_lag,
               "List differences without waiting for replication");
  CLI::Option* values = app.add_flag("--values", options->values, "Show the values that differ");
  CLI::Option* json = app.add_flag("--json", options->json, "Print the rows as JSON Lines");
  app.add_flag("--summary", options->summary, "Count the rows that differ, and list none")
      ->excludes(values, json);
  app.add_option("--limit", options->limit, "List at most this many rows of a table")
      ->type_name("N")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
  app.add_option("--report", options->report, "Write the outcome to this file, as JSON")
      ->type_name("FILE");
  app.footer(kDiffHelp);
  return action(options, run_diff);
}

Action declare_repair(CLI::App& app) {
  const auto options = std::make_shared<RepairOptions>();
  add_shared_options(app, *options);
  CLI::Option* apply =
      app.add_flag("--apply", options->apply, "Run the SQL instead of printing it");
  app.add_flag("--delete", options->delete_extra, "Also delete the rows that only TARGET has");
  app.add_option("--max-changes", options->max_changes,
                 "Refuse if more rows than this would change")
      ->type_name("N")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
  app.add_flag("--disable-triggers", options->disable_triggers,
               "Keep the tables' triggers from firing; constraints still hold");
  app.add_flag("--lock-source", options->lock_source,
               "Briefly lock the differing rows in a publisher, to repair busy ones")
      ->needs(apply);
  app.add_flag("--rows", options->stops_after_rows,
               "Stop after the rows: no sequences, large objects or list of what is left");
  app.add_flag("--published", options->stops_after_rows, "The same as --rows");
  app.add_flag("--resync", options->resync,
               "Revive a subscription that is stuck on a conflict, or has lost its slot")
      ->needs("--all", "--apply", "--delete");
  app.add_option("--trust-subscription", options->trusted_subscriptions,
                 "For --resync: SOURCE is this subscription's publisher")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->needs("--resync");
  app.add_option("--ignore-origin", options->ignored_origins,
                 "Go on despite this replication origin of another tool")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.add_option("--trust-trigger", options->trusted_triggers,
                 "This ALWAYS trigger treats a repair as it does replication")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.footer(kRepairHelp);
  return action(options, [&app](const RepairOptions& typed) {
    if (typed.resync) check_resync_options(app);
    return run_repair(typed);
  });
}

}  // namespace hellpk::cli

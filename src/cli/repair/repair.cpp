// The steps of a repair, in order: refuse, compare, list the changes, make them, report.
#include "cli/repair/repair.h"

#include <algorithm>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/comparison.h"
#include "cli/completeness/subscriptions.h"
#include "cli/repair/completion.h"
#include "cli/repair/destination.h"
#include "cli/repair/drift.h"
#include "cli/repair/program.h"
#include "cli/repair/refusals.h"
#include "cli/repair/resync.h"
#include "cli/repair/routes.h"
#include "cli/repair/workarounds.h"

namespace hellpk::cli {
namespace {

void list_changes(const Drift& drift, const TableDrift& table, TableChanges& changes,
                  Destination& destination) {
  constexpr size_t kStatementBytes = 1 << 20;
  std::string entries;
  const auto flush = [&] {
    destination.run("INSERT INTO " + changes.list() + " VALUES\n" + std::exchange(entries, "") +
                    ";\n");
    set_activity(table.pair.name() + ": listed " + counted(changes.tally().total(), "change"));
  };
  destination.run(changes.create_list());
  drift.read(table, [&](Kind kind, const Both<Row>& rows) {
    entries.append(entries.empty() ? "" : ",\n").append(changes.add(kind, rows));
    if (entries.size() >= kStatementBytes) flush();
  });
  if (!entries.empty()) flush();
}

// Returns the tables that changed, or that the printed script would change.
ChangedTables make_changes(const Databases& databases, Drift& drift, const RepairOptions& options,
                           Resync* resync) {
  Connection& target = databases[kTarget];
  Destination destination(target, options);
  std::vector<const TableDrift*> drifted;
  std::vector<std::string> written;
  for (const TableDrift& table : drift.tables()) {
    if (drift.wanted(table).total() == 0) continue;
    drifted.push_back(&table);
    written.push_back(table.pair.tables[kTarget].rows());
    if (drift.wanted(table).kinds[kChanged] == 0) continue;
    if (const auto root = root_of_identity(target, table.pair))
      written.insert(written.begin(), "ONLY " + *root);
  }
  const bool only_for_reading = drift.any_live() && !options.apply;
  if (only_for_reading) destination.run(refusal_to_run());
  if (drift.any_live()) destination.lock(written);
  if (options.apply && !options.lock_source) drift.find_hidden_commits();

  ChangedTables tables;
  for (size_t i = 0; i < drifted.size(); ++i) {
    tables.emplace_back(drifted[i]->pair, i + 1);
    list_changes(drift, *drifted[i], tables.back(), destination);
    if (tables.back().tally().total() == 0) tables.pop_back();
  }
  // The locks of the reading transactions would keep the repair from altering a table.
  drift.release();
  if (tables.empty()) return tables;

  // The catalog qualifies only the names that the search path does not find.
  target.pin_search_path();
  const std::string program =
      repair_program(target, tables, options.disable_triggers, only_for_reading);
  if (!drift.any_live()) destination.lock(written);
  set_activity("changing and verifying the rows");
  try {
    destination.run(program);
  } catch (const DatabaseError& error) {
    const bool is_exclusion = error.sqlstate() == "23P01";  // exclusion_violation
    if ((is_exclusion || error.sqlstate() == "23505") &&
        !options.delete_extra) {  // unique_violation
      throw DatabaseError(std::string(error.what()) +
                          "\nHINT: An extra row may hold that value, as does a changed one in a "
                          "table with no key. Pass --delete.");
    }
    if (is_exclusion) {
      throw DatabaseError(std::string(error.what()) +
                          "\nHINT: Rows are checked one by one, unless the constraint is "
                          "DEFERRABLE. Delete one of the two in TARGET, and run the repair again.");
    }
    if (error.sqlstate() != "23503") throw;  // foreign_key_violation
    throw DatabaseError(std::string(error.what()) +
                        "\nHINT: Repair the tables at both ends of the foreign key in the same "
                        "run, with --delete if they have extra rows.");
  }
  if (resync) resync->before_commit();
  destination.commit();
  return tables;
}

// Returns the number of changes.
int64_t report(const ChangedTables& tables, bool applied) {
  int64_t made = 0;
  for (const TableChanges& changes : tables) {
    const auto& kinds = changes.tally().kinds;
    note(fill(applied
                  ? "{table}: inserted {inserts}, updated {updates}, deleted {deletes}"
                  : "{table}: --apply would insert {inserts}, update {updates}, delete {deletes}",
              {{"table", changes.table().name},
               {"inserts", std::to_string(kinds[kMissing])},
               {"updates", std::to_string(kinds[kChanged])},
               {"deletes", std::to_string(kinds[kExtra])}}));
    made += changes.tally().total();
  }
  return made;
}

void refuse_if_stuck(const Databases& databases, const Plan& plan, int wait_seconds) {
  std::vector<SubscriptionTrouble> troubles = check_subscriptions(databases, wait_seconds);
  if (const auto error = await_first_copies(databases, plan.pairs, troubles))
    throw std::runtime_error(*error);
  for (const SubscriptionTrouble& trouble : troubles) {
    const auto is_affected = [&](const TablePair& pair) { return affects(trouble, pair); };
    if (trouble.subscriber == kTarget && trouble.stops_replication() &&
        std::ranges::any_of(plan.pairs, is_affected))
      throw std::runtime_error(trouble.finding.line() + "\nHINT: " + trouble.hint);
  }
}

Plan plan_repair(const Databases& databases, const RepairOptions& options) {
  Plan plan = make_plan(databases, options);
  if (!plan.unpublished.empty()) note("not published, so not repaired: " + join(plan.unpublished));
  if (!plan.unlogged.empty())
    note("unlogged on a standby, so not repaired: " + join(plan.unlogged));
  std::vector<std::string> errors(plan.errors.size());
  std::ranges::transform(plan.errors, errors.begin(), &PlanError::message);
  if (!errors.empty()) throw std::runtime_error(join(errors, "\nhellpk: "));
  if (!options.resync && plan.has_subscriptions)
    refuse_if_stuck(databases, plan, options.wait_seconds);
  remove_overlaps(plan.pairs);
  check_repairable(databases, plan.pairs);
  check_routes(databases, plan.pairs, options.ignored_origins);
  return plan;
}

// `resync` is null without --resync.
RepairedRows repair_rows(const Databases& databases, const Plan& plan, const RepairOptions& options,
                         Resync* resync) {
  Connection& target = databases[kTarget];
  Drift drift(databases, plan.pairs, options);
  target.pin_search_path();
  int64_t differences = 0;
  int64_t wanted = 0;
  int64_t unverified = 0;
  for (const TableDrift& table : drift.tables()) {
    summarize(table.pair, table.tally, table.reading);
    check_changes(target, table.pair, drift.wanted(table), options);
    unverified += table.tally.unverified;
    differences += table.tally.total();
    wanted += drift.wanted(table).total();
  }
  if (options.max_changes && wanted > *options.max_changes) {
    throw std::runtime_error(counted(wanted, "row") + " would change, and --max-changes allows " +
                             std::to_string(*options.max_changes));
  }

  if (wanted == 0) drift.release();
  const ChangedTables changed =
      wanted > 0 ? make_changes(databases, drift, options, resync) : ChangedTables();
  const int64_t made = report(changed, options.apply);
  if (differences > wanted)
    note(counted(differences - wanted, "extra row") + " left in TARGET; --delete removes them");
  if (wanted + unverified > made) {
    note(counted(wanted + unverified - made, "row") +
         " left alone, as replication may have a change in flight. Run it again, with "
         "--lock-source if they never stand still");
  }
  RepairedRows rows{{}, made, differences + unverified > (options.apply ? made : 0)};
  for (const TableChanges& changes : changed) rows.tables.push_back(&changes.pair());
  return rows;
}

}  // namespace

ExitStatus run_repair(const RepairOptions& typed) {
  const Databases databases(typed.conninfo, typed.wait_seconds, !typed.no_extension);
  if (typed.apply && databases[kTarget].query("SELECT pg_is_in_recovery()").boolean(0, 0))
    databases[kTarget].fail("a standby cannot be written to\nHINT: Repair its primary.");
  RepairOptions options = typed;
  options.published = true;
  options.checks_schema = options.all && !options.stops_after_rows;
  std::optional<Resync> resync;
  if (options.resync) options = resync.emplace(databases, options).narrowed(options);
  const Plan plan = plan_repair(databases, options);
  if (resync) options.source_snapshot = resync->pause(plan);
  const RepairedRows rows = repair_rows(databases, plan, options, resync ? &*resync : nullptr);
  if (resync) {
    // Nothing moves under its snapshots, and --delete is required.
    if (rows.still_differ) throw std::logic_error("--resync left rows that differ");
    resync->resume();
  }
  const bool is_complete = complete_repair(databases, plan, rows, typed);
  return is_complete && !rows.still_differ ? ExitStatus::kDone : ExitStatus::kDifferent;
}

}  // namespace hellpk::cli

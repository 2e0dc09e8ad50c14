#include "cli/diff/diff.h"

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/comparison.h"
#include "cli/compare/recheck.h"
#include "cli/compare/spool.h"
#include "cli/completeness/withheld.h"
#include "cli/diff/checks.h"
#include "cli/diff/report.h"

namespace hellpk::cli {
namespace {

// A replicated table whose differences may be lag. They are rechecked once the snapshots are over,
// since a snapshot and its locks can hold a replica back.
struct Undecided {
  const TablePair& pair;
  TableResult result;
  std::string reading;
  std::vector<Spool::Batch> batches;
};

class Diff {
 public:
  Diff(const DiffOptions& options, Summary& summary)
      : options_(options),
        databases_(options.conninfo, options.wait_seconds, !options.no_extension),
        summary_(summary) {}

  void run() {
    if (options_.all) checks_.look_at_subscriptions();
    Plan plan = make_plan(databases_, options_);
    if (!options_.all && plan.has_subscriptions) checks_.look_at_subscriptions(plan.pairs);
    count_left_out(plan);
    checks_.remove_uncopied(plan.pairs);

    summary_.note_servers(databases_);
    begin_reading(databases_);
    compare_tables(databases_, plan.pairs, options_, spool_,
                   options_.values ? Locks::kDuringVisit : Locks::kRelease,
                   [&](const Compared& table) { attempt(table.pair, [&] { take(table); }); });
    if (!undecided_.empty() || options_.checks_schema) end_reading(databases_);
    for (Undecided& table : undecided_) attempt(table.pair, [&] { decide(table); });
    if (options_.checks_schema) checks_.run_the_rest(plan);
  }

 private:
  void count_left_out(const Plan& plan) {
    summary_.skip(Skip::kUnpublished, plan.unpublished);
    summary_.skip(Skip::kUnlogged, plan.unlogged);
    summary_.skip(Skip::kExcluded, plan.excluded);
    if (options_.all) {
      for (const auto& [is_given, what] :
           {std::pair{!options_.schemas.empty(), "other schemas"},
            std::pair{!options_.columns.empty() || !options_.excluded_columns.empty(),
                      "some columns"},
            std::pair{options_.where.has_value(), "some rows"}}) {
        if (is_given) summary_.skip(Skip::kExcluded, {what});
      }
    }
    for (const auto& [table, message] : plan.errors) {
      note("hellpk: " + message);
      summary_.add(TableResult{.name = table, .error = message});
    }
  }

  // One table's error does not stop the others.
  void attempt(const TablePair& pair, const std::function<void()>& step) {
    try {
      step();
    } catch (const DatabaseError& error) {
      if (!databases_.are_open()) throw;
      note(std::string("hellpk: ") + error.what());
      note(pair.name() + ": not compared to the end");
      summary_.add(TableResult{.name = pair.name(), .error = error.what()});
      databases_.abandon();
    }
  }

  // A copy whose subscription is in trouble is incomplete, whatever is lag and whatever drift.
  bool waits_for_replication(const TablePair& pair) const {
    return !pair.replicated.feeds.empty() && !options_.ignore_lag &&
           !(options_.checks_schema && checks_.trouble_with(pair));
  }

  void take(const Compared& table) {
    if (table.error) throw DatabaseError(*table.error);
    TableResult result{.name = table.pair.name(),
                       .rows = {table.read[kSource].rows, table.read[kTarget].rows},
                       .methods = {table.read[kSource].method, table.read[kTarget].method},
                       .seconds = table.seconds};
    if (!table.batches.empty() && waits_for_replication(table.pair))
      return undecided_.push_back({table.pair, std::move(result), table.reading(), table.batches});
    int64_t allowance = listed_at_most();
    for (const Spool::Batch batch : table.batches) {
      if (allowance > 0) show(table.pair, spool_.read(batch), /*as_compared=*/true, allowance);
    }
    result.tally = table.tally;
    conclude(table.pair, std::move(result), table.reading());
  }

  void decide(Undecided& table) {
    const auto start = std::chrono::steady_clock::now();
    const TablePair& pair = table.pair;
    if (const auto* trouble = checks_.trouble_with(pair); trouble && trouble->stops_replication()) {
      if (!explained_.insert(trouble->subscription.oid).second) {
        const std::string error = "differs, but subscription " + trouble->subscription.name +
                                  " is " + trouble->finding.problem;
        note(pair.name() + ": " + error);
        return summary_.add(TableResult{.name = pair.name(), .error = error});
      }
      databases_[trouble->subscriber].fail(fill(
          "subscription {name} is {problem}, so differences in {table} may be changes that it "
          "has yet to apply\nHINT: hellpk diff --ignore-lag lists the differences as they are.",
          {{"name", trouble->subscription.name},
           {"problem", trouble->finding.problem},
           {"table", pair.name()}}));
    }
    int64_t allowance = listed_at_most();
    for (const Spool::Batch batch : table.batches) {
      const Rechecked rows =
          recheck(databases_, pair, spool_.read(batch), options_.wait_seconds, table.result.tally);
      show(pair, rows.drift, /*as_compared=*/false, allowance);
    }
    table.result.seconds += seconds_since(start);
    conclude(pair, std::move(table.result), table.reading);
  }

  int64_t listed_at_most() const { return options_.summary ? 0 : options_.limit; }

  // `as_compared` says that the snapshots of the comparison still hold.
  void show(const TablePair& pair, Differences differences, bool as_compared,
            int64_t& allowance) const {
    // Each copy of a row with no key gets a line.
    for (Difference& difference : differences)
      allowance -= difference.count = std::min(difference.count, allowance);
    std::erase_if(differences, [](const Difference& difference) { return difference.count == 0; });
    if (differences.empty()) return;
    Report report(pair, options_.json);
    // A row with no key is shown whole anyway.
    if (options_.values && !pair.is_keyless()) {
      RowReader(databases_, pair)
          .read(differences, /*with_values=*/true, [&](size_t i, const Both<Row>& rows) {
            if (as_compared) check_found(pair, differences[i], rows);
            report.add(differences[i], &rows);
          });
    } else {
      for (const Difference& difference : differences) report.add(difference);
    }
    report.flush();
  }

  void conclude(const TablePair& pair, TableResult result, const std::string& reading) {
    const bool differs = result.tally.total() > 0;
    if (!options_.published) result.withheld = withheld(pair);
    summarize(pair, result.tally,
              differs && result.withheld
                  ? reading + "; the publication withholds " + *result.withheld
                  : reading);
    if (differs && checks_.trouble_with(pair))
      note("  these may be changes that the subscription has yet to apply");
    summary_.add(std::move(result));
  }

  const DiffOptions& options_;
  const Databases databases_;
  Summary& summary_;
  Checks checks_{databases_, options_, summary_};
  Spool spool_;
  std::vector<Undecided> undecided_;
  std::set<std::string> explained_;  // the subscriptions that an error has already been about
};

}  // namespace

ExitStatus run_diff(DiffOptions options) {
  options.checks_schema = options.all && !options.rows_only && !options.published;
  Summary summary(options);
  try {
    Diff(options, summary).run();
  } catch (const std::exception& error) {
    summary.abandon(error.what());
    throw;
  }
  return summary.finish();
}

}  // namespace hellpk::cli

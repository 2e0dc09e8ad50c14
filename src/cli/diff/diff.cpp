#include "cli/diff/diff.h"

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/comparison.h"
#include "cli/compare/recheck.h"
#include "cli/compare/spool.h"
#include "cli/diff/report.h"

namespace hellpk::cli {
namespace {

// A replicated table whose differences may be lag. They are rechecked once the snapshots are over,
// since a snapshot and its locks can hold a replica back.
struct Undecided {
  const TablePair& pair;
  std::string reading;
  std::vector<Spool::Batch> batches;
};

class Diff {
 public:
  explicit Diff(const DiffOptions& options)
      : options_(options),
        databases_(options.conninfo, options.wait_seconds, !options.no_extension) {}

  ExitStatus run() {
    const Plan plan = make_plan(databases_, options_);
    if (!plan.unpublished.empty())
      note("not published, so not compared: " + join(plan.unpublished));
    if (!plan.unlogged.empty()) note("unlogged, so not on the standby: " + join(plan.unlogged));
    if (!plan.excluded.empty()) note("excluded, so not compared: " + join(plan.excluded));
    for (const PlanError& error : plan.errors) note("hellpk: " + error.message);
    failed_ = static_cast<int64_t>(plan.errors.size());

    begin_reading(databases_);
    compare_tables(databases_, plan.pairs, options_, spool_,
                   options_.values ? Locks::kDuringVisit : Locks::kRelease,
                   [&](const Compared& table) { attempt(table.pair, [&] { take(table); }); });
    if (!undecided_.empty()) end_reading(databases_);
    for (const Undecided& table : undecided_) attempt(table.pair, [&] { decide(table); });

    if (const int64_t tables = equal_ + different_ + failed_; tables > 1) {
      note(fill("{tables}: {equal} equal, {different} different, {failed} not compared",
                {{"tables", counted(tables, "table")},
                 {"equal", std::to_string(equal_)},
                 {"different", std::to_string(different_)},
                 {"failed", std::to_string(failed_)}}));
    }
    if (failed_ > 0) return ExitStatus::kError;
    return different_ > 0 ? ExitStatus::kDifferent : ExitStatus::kDone;
  }

 private:
  // One table's error does not stop the others.
  void attempt(const TablePair& pair, const std::function<void()>& step) {
    try {
      step();
    } catch (const DatabaseError& error) {
      if (!databases_.are_open()) throw;
      note(std::string("hellpk: ") + error.what());
      note(pair.name() + ": not compared to the end");
      ++failed_;
      databases_.abandon();
    }
  }

  void take(const Compared& table) {
    if (table.error) throw DatabaseError(*table.error);
    if (!table.pair.replicated.feeds.empty() && !options_.ignore_lag && !table.batches.empty())
      return undecided_.push_back({table.pair, table.reading(), table.batches});
    for (const Spool::Batch batch : table.batches)
      show(table.pair, spool_.read(batch), /*as_compared=*/true);
    conclude(table.pair, table.tally, table.reading());
  }

  void decide(const Undecided& table) {
    Tally tally;
    for (const Spool::Batch batch : table.batches) {
      show(table.pair,
           recheck(databases_, table.pair, spool_.read(batch), options_.wait_seconds, tally).drift,
           /*as_compared=*/false);
    }
    conclude(table.pair, tally, table.reading);
  }

  // `as_compared` says that the snapshots of the comparison still hold.
  void show(const TablePair& pair, const Differences& differences, bool as_compared) const {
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

  void conclude(const TablePair& pair, const Tally& tally, const std::string& reading) {
    summarize(pair, tally, reading);
    ++(tally.unverified > 0 ? failed_ : tally.total() > 0 ? different_ : equal_);
  }

  const DiffOptions& options_;
  const Databases databases_;
  Spool spool_;
  std::vector<Undecided> undecided_;
  int64_t equal_ = 0;
  int64_t different_ = 0;
  int64_t failed_ = 0;
};

}  // namespace

ExitStatus run_diff(const DiffOptions& options) { return Diff(options).run(); }

}  // namespace hellpk::cli

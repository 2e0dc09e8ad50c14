// Without replication, the changes come from the snapshots that were compared.
//
// With it, each difference is first rechecked, which proves that no change to that row is in flight
// while both sides keep their versions of it. Then TARGET's tables are locked, which holds the
// apply worker still, and the rows are read once more. A row whose versions are unchanged can be
// given SOURCE's value: that is the value which it should have at the worker's position, so
// whatever the worker applies next finds what it expects. Any other row is left alone.
//
// A commit reaches the worker before SOURCE shows it. The version of TARGET's row gives that away,
// unless the row is missing: the worker skips a change to it. So while SOURCE may be hiding a
// commit, a missing row that some transaction has claimed is left alone too.
#include "cli/repair/repair.h"

#include <algorithm>
#include <list>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/comparison.h"
#include "cli/compare/recheck.h"
#include "cli/compare/spool.h"
#include "cli/repair/destination.h"
#include "cli/repair/locks.h"
#include "cli/repair/program.h"
#include "cli/repair/refusals.h"
#include "cli/repair/routes.h"

namespace hellpk::cli {
namespace {

constexpr size_t kStatementBytes = 1 << 20;
// They are locked by one short statement.
constexpr int64_t kMostLockedRows = 10000;

struct TableWork {
  const TablePair& pair;
  std::string reading;
  Tally tally;
  std::vector<Spool::Batch> batches;
  std::vector<Spool::Batch> unverified;
  bool source_hides_commits = false;

  bool live() const { return !pair.replicated.feeds.empty(); }
  std::vector<Spool::Batch> candidates() const {
    std::vector<Spool::Batch> all = batches;
    all.insert(all.end(), unverified.begin(), unverified.end());
    return all;
  }
};

class Repair {
 public:
  explicit Repair(const RepairOptions& options)
      : options_(options), databases_(options.conninfo, options.wait_seconds) {}

  ExitStatus run() {
    plan_ = make_plan(databases_, options_, /*reads_values=*/true);
    if (!plan_.errors.empty()) throw std::runtime_error(join(plan_.errors, "\nhellpk: "));
    if (options_.apply && databases_[kTarget].query("SELECT pg_is_in_recovery()").boolean(0, 0)) {
      databases_[kTarget].fail("a standby cannot be written to\nHINT: Repair its primary.");
    }
    remove_overlaps(plan_.pairs);
    const Routes routes(databases_, options_.ignored_origins);
    for (const TablePair& pair : plan_.pairs) {
      check_repairable(pair);
      routes.check(pair);
    }
    find_differences();

    databases_[kTarget].pin_search_path();
    int64_t differences = 0;
    int64_t wanted = 0;
    int64_t unverified = 0;
    for (const TableWork& work : work_) {
      summarize(work.pair, work.tally, work.reading);
      check_changes(databases_[kTarget], work.pair, wanted_changes(work));
      unverified += work.tally.unverified;
      differences += work.tally.total();
      wanted += wanted_changes(work).total();
    }
    if (options_.max_changes && wanted > *options_.max_changes) {
      throw std::runtime_error(counted(wanted, "row") + " would change, and --max-changes allows " +
                               std::to_string(*options_.max_changes));
    }

    const int64_t made = wanted > 0 ? make_changes() : 0;
    if (differences > wanted) {
      note(counted(differences - wanted, "extra row") + " left in TARGET; --delete removes them");
    }
    if (wanted + unverified > made) {
      note(counted(wanted + unverified - made, "row") +
           " left alone, as replication may have a change in flight. Run it again, with "
           "--lock-source if they never stand still");
    }
    return differences + unverified > (options_.apply ? made : 0) ? ExitStatus::kDifferent
                                                                  : ExitStatus::kDone;
  }

 private:
  bool is_wanted(Kind kind) const { return kind != kExtra || options_.delete_extra; }

  Tally wanted_changes(const TableWork& work) const {
    Tally wanted = work.tally;
    if (!is_wanted(kExtra)) wanted.kinds[kExtra] = 0;
    return wanted;
  }

  bool any_live() const { return std::ranges::any_of(work_, &TableWork::live); }

  void find_differences() {
    begin_reading(databases_, plan_.pairs);
    for (const TablePair& pair : plan_.pairs) {
      TableWork& work = work_.emplace_back(TableWork{pair, {}, {}, {}, {}});
      work.reading = compare(databases_, pair, options_, [&](const Differences& differences) {
        if (!work.live()) work.tally.add(differences);
        work.batches.push_back(spool_.write(differences));
      });
    }
    if (!any_live()) return;

    end_reading(databases_);
    drop_lag();
    if (options_.lock_source) {
      lock_source_rows();
      drop_lag();
    }
    begin_reading(databases_, plan_.pairs);
  }

  void drop_lag() {
    for (TableWork& work : work_) {
      if (!work.live()) continue;
      work.tally = {.lag = work.tally.lag, .unverified_keys = {}};
      const std::vector<Spool::Batch> candidates = work.candidates();
      work.batches = work.unverified = {};
      for (const Spool::Batch batch : candidates) {
        const Rechecked rows =
            recheck(databases_, work.pair, spool_.read(batch), options_.wait_seconds, work.tally);
        if (!rows.drift.empty()) work.batches.push_back(spool_.write(rows.drift));
        if (!rows.unverified.empty()) work.unverified.push_back(spool_.write(rows.unverified));
      }
    }
  }

  void lock_source_rows() {
    std::vector<std::string> queries;
    int64_t rows = 0;
    for (const TableWork& work : work_) {
      const int64_t candidates = work.tally.total() + work.tally.unverified;
      if (!work.live() || candidates == 0) continue;
      if ((rows += candidates) > kMostLockedRows) {
        throw std::runtime_error("--lock-source locks at most " + counted(kMostLockedRows, "row") +
                                 "\nHINT: Mend the others without it first.");
      }
      Differences all;
      for (const Spool::Batch batch : work.candidates())
        std::ranges::move(spool_.read(batch), std::back_inserter(all));
      const Table& table = work.pair.tables[kSource];
      const RowSql sql(databases_[kSource], table, work.pair.key_size);
      queries.push_back(
          fill("(SELECT pg_catalog.count(*) FROM (SELECT FROM {table} t {keys} FOR SHARE OF t) s)",
               {{"table", table.rows()}, {"keys", sql.join_keys(sql.columns("t"), all)}}));
    }
    if (queries.empty()) return;
    Connection& holder = source_locks_.emplace(kSameDatabase, databases_[kSource]);
    holder.use_user_search_path();
    holder.execute("BEGIN ISOLATION LEVEL READ COMMITTED");
    holder.check_same_database();
    if (!try_lock(holder, "SELECT " + join(queries), std::chrono::seconds(options_.wait_seconds),
                  kShortTurn)) {
      holder.fail("could not lock the rows that differ\nHINT: Raise --wait.");
    }
  }

  // On a connection of its own, as SOURCE's snapshot has to be taken afterwards.
  void find_hidden_commits() {
    std::optional<Connection> source;
    for (TableWork& work : work_) {
      if (!work.live() || work.tally.kinds[kMissing] == 0) continue;
      if (!source) source.emplace(kSameDatabase, databases_[kSource]);
      work.source_hides_commits = !shows_its_commits(*source, work.pair.tables[kSource]);
    }
  }

  // Returns their number.
  int64_t make_changes() {
    const auto destination = options_.apply ? apply_to_target(options_, databases_[kTarget])
                                            : print_script(options_, databases_[kTarget]);
    std::vector<std::string> names;
    for (const TableWork& work : work_) {
      if (wanted_changes(work).total() > 0) names.push_back(work.pair.tables[kTarget].rows());
    }
    const bool only_for_reading = any_live() && !options_.apply;
    if (only_for_reading) destination->run(refusal_to_run());
    if (any_live()) destination->lock(names);
    if (options_.apply && !options_.lock_source) find_hidden_commits();

    std::list<TableChanges> lists;
    std::vector<TableChanges*> tables;
    for (const TableWork& work : work_) {
      if (wanted_changes(work).total() == 0) continue;
      const RowReader reader(databases_, work.pair);
      TableChanges& changes = lists.emplace_back(work.pair, reader.sql(kTarget), lists.size() + 1);
      destination->run(changes.create_list());
      for (const Spool::Batch batch : work.batches)
        list(work, batch, reader, changes, *destination);
      if (changes.tally().total() > 0) tables.push_back(&changes);
    }
    source_locks_.reset();
    // Their locks would keep the repair from altering a table.
    end_reading(databases_);
    if (tables.empty()) return 0;

    // The catalog qualifies only the names that the search path does not find.
    databases_[kTarget].pin_search_path();
    const std::string program =
        repair_program(databases_[kTarget], tables, options_.disable_triggers, only_for_reading);
    if (!any_live()) destination->lock(names);
    set_activity("changing and verifying the rows");
    destination->run(program);
    destination->commit();
    return report(tables);
  }

  void list(const TableWork& work, Spool::Batch batch, const RowReader& reader,
            TableChanges& changes, Destination& destination) const {
    set_activity(work.pair.name() + ": listed " + counted(changes.tally().total(), "change"));
    Differences differences = spool_.read(batch);
    std::erase_if(differences, [&](const Difference& row) { return !is_wanted(row.kind); });

    std::string entries;
    const auto flush = [&] {
      if (!entries.empty())
        destination.run(changes.insert_into_list() + std::exchange(entries, "") + ";\n");
    };
    reader.read(differences, /*with_values=*/true, [&](size_t i, const Both<Row>& rows) {
      const Difference& difference = differences[i];
      const Both<std::string> versions{rows[kSource].version, rows[kTarget].version};
      if (work.live() ? difference.settled_versions != versions
                      : any_live() && kind_of_difference(rows) != difference.kind) {
        return;
      }
      if (work.source_hides_commits && difference.kind == kMissing && rows[kSource].claimed) return;
      check_as_compared(work.pair, difference, rows);
      entries.append(entries.empty() ? "" : ",\n").append(changes.add(difference.kind, rows));
      if (entries.size() >= kStatementBytes) flush();
    });
    flush();
  }

  static void check_as_compared(const TablePair& pair, const Difference& difference,
                                const Both<Row>& rows) {
    for (const Side side : kSides) {
      if (rows[side].exists && !rows[side].selected) {
        refuse(pair, fill("row {key} exists in {side}, but does not pass --where there",
                          {{"key", display(difference.key)}, {"side", label_of(side)}}));
      }
    }
    check_found(pair, difference, rows);
  }

  int64_t report(const std::vector<TableChanges*>& tables) const {
    int64_t made = 0;
    for (const TableChanges* changes : tables) {
      const auto& kinds = changes->tally().kinds;
      note(fill(options_.apply
                    ? "{table}: inserted {inserts}, updated {updates}, deleted {deletes}"
                    : "{table}: --apply would insert {inserts}, update {updates}, delete {deletes}",
                {{"table", changes->table().name},
                 {"inserts", std::to_string(kinds[kMissing])},
                 {"updates", std::to_string(kinds[kChanged])},
                 {"deletes", std::to_string(kinds[kExtra])}}));
      made += changes->tally().total();
    }
    return made;
  }

  const RepairOptions& options_;
  const Databases databases_;
  std::optional<Connection> source_locks_;
  Plan plan_;
  Spool spool_;
  std::vector<TableWork> work_;
};

}  // namespace

ExitStatus run_repair(const RepairOptions& options) { return Repair(options).run(); }

}  // namespace hellpk::cli

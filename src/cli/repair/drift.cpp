#include "cli/repair/drift.h"

#include <algorithm>
#include <cassert>

#include "cli/base/text.h"
#include "cli/compare/comparison.h"
#include "cli/compare/recheck.h"
#include "cli/repair/locks.h"
#include "cli/repair/refusals.h"

namespace hellpk::cli {
namespace {

// Writers wait for as long as the statement that locks the rows takes, so it has to be short.
constexpr int64_t kMostLockedRows = 10000;

std::vector<Spool::Batch> candidates(const TableDrift& table) {
  std::vector<Spool::Batch> all = table.batches;
  all.insert(all.end(), table.unverified.begin(), table.unverified.end());
  return all;
}

}  // namespace

Drift::Drift(const Databases& databases, const std::vector<TablePair>& pairs,
             const RepairOptions& options)
    : databases_(databases), options_(options) {
  begin_reading(databases, {options.source_snapshot, ""});
  compare_tables(databases, pairs, options, spool_, Locks::kKeep, [&](const Compared& compared) {
    if (compared.error) throw DatabaseError(*compared.error);
    const bool is_live = !options.resync && !compared.pair.replicated.feeds.empty();
    tables_.push_back(
        {compared.pair, is_live, compared.reading(), compared.tally, compared.batches});
  });
  if (!any_live()) return;

  end_reading(databases);
  drop_lag();
  if (options.lock_source) {
    lock_source_rows();
    drop_lag();
  }
  std::vector<const TablePair*> differing;
  for (const TableDrift& table : tables_) {
    if (!table.batches.empty()) differing.push_back(&table.pair);
  }
  begin_reading(databases);
  lock_tables(databases, differing);
}

bool Drift::any_live() const { return std::ranges::any_of(tables_, &TableDrift::is_live); }

Tally Drift::wanted(const TableDrift& table) const {
  Tally wanted = table.tally;
  if (!options_.delete_extra) wanted.kinds[kExtra] = 0;
  return wanted;
}

void Drift::drop_lag() {
  for (TableDrift& table : tables_) {
    if (!table.is_live) continue;
    table.tally = {.lag = table.tally.lag, .unverified_keys = {}};
    const std::vector<Spool::Batch> batches = candidates(table);
    table.batches = table.unverified = {};
    for (const Spool::Batch batch : batches) {
      const Rechecked rows =
          recheck(databases_, table.pair, spool_.read(batch), options_.wait_seconds, table.tally);
      if (!rows.drift.empty()) table.batches.push_back(spool_.write(rows.drift));
      if (!rows.unverified.empty()) table.unverified.push_back(spool_.write(rows.unverified));
    }
  }
}

void Drift::lock_source_rows() {
  std::vector<std::string> queries;
  int64_t rows = 0;
  for (const TableDrift& table : tables_) {
    const int64_t count = table.tally.total() + table.tally.unverified;
    if (!table.is_live || count == 0) continue;
    if ((rows += count) > kMostLockedRows) {
      throw std::runtime_error("--lock-source locks at most " + counted(kMostLockedRows, "row") +
                               "\nHINT: Repair the others without it first.");
    }
    Differences all;
    for (const Spool::Batch batch : candidates(table))
      std::ranges::move(spool_.read(batch), std::back_inserter(all));
    const Table& source = table.pair.tables[kSource];
    databases_[kSource].pin_search_path();
    if (!databases_[kSource]
             .query("SELECT has_any_column_privilege($1::oid, 'UPDATE')", {source.oid})
             .boolean(0, 0))
      databases_[kSource].fail("--lock-source needs the UPDATE privilege on " + source.name);
    const RowSql sql(table.pair, kSource);
    queries.push_back(
        fill("(SELECT pg_catalog.count(*) FROM (SELECT FROM {table} t {keys} FOR SHARE OF t) s)",
             {{"table", source.rows()}, {"keys", sql.join_keys(sql.columns("t"), all)}}));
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

// SOURCE's snapshot has to be taken afterwards, so this uses a connection of its own.
void Drift::find_hidden_commits() {
  std::optional<Connection> source;
  for (TableDrift& table : tables_) {
    if (!table.is_live || table.tally.kinds[kMissing] == 0) continue;
    if (!source) source.emplace(kSameDatabase, databases_[kSource]);
    table.source_hides_commits = !shows_its_commits(*source, table.pair.tables[kSource]);
  }
}

void Drift::read(const TableDrift& table,
                 const std::function<void(Kind, const Both<Row>&)>& visit) const {
  const RowReader reader(databases_, table.pair);
  const bool has_new_snapshots = any_live();
  for (const Spool::Batch batch : table.batches) {
    Differences differences = spool_.read(batch);
    if (!options_.delete_extra)
      std::erase_if(differences, [](const Difference& row) { return row.kind == kExtra; });
    reader.read(differences, /*with_values=*/true, [&](size_t i, const Both<Row>& rows) {
      const Difference& difference = differences[i];
      assert(table.is_live || !difference.settled_versions);
      const Both<std::string> versions{rows[kSource].version, rows[kTarget].version};
      if (table.is_live ? difference.settled_versions != versions
                        : has_new_snapshots && kind_of_difference(rows) != difference.kind) {
        return;
      }
      if (table.source_hides_commits && difference.kind == kMissing && rows[kSource].claimed)
        return;
      check_row(table.pair, difference, rows);
      visit(difference.kind, rows);
    });
  }
  check_after_reading(databases_, table.pair);
}

void Drift::release() {
  source_locks_.reset();
  end_reading(databases_);
}

}  // namespace hellpk::cli

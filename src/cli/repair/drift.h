// Finds the rows to repair, and reads those that it is safe to write.
//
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
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cli/compare/rows.h"
#include "cli/compare/spool.h"

namespace hellpk::cli {

struct TableDrift {
  const TablePair& pair;
  bool is_live = false;  // replication is writing to it
  std::string reading{};
  Tally tally{};
  std::vector<Spool::Batch> batches{};
  std::vector<Spool::Batch> unverified{};
  bool source_hides_commits = false;
};

class Drift {
 public:
  // Compares and rechecks. Both sides are left in a transaction, until release().
  Drift(const Databases& databases, const std::vector<TablePair>& pairs,
        const RepairOptions& options);

  const std::vector<TableDrift>& tables() const { return tables_; }
  bool any_live() const;
  // The table's differences that the options ask to repair.
  Tally wanted(const TableDrift& table) const;

  // REQUIRES: TARGET's live tables are locked, and read() has not been called.
  void find_hidden_commits();
  // Visits the wanted differences that are safe to repair, with their values.
  void read(const TableDrift& table,
            const std::function<void(Kind, const Both<Row>&)>& visit) const;
  // Gives up every lock and snapshot.
  void release();

 private:
  void drop_lag();
  void lock_source_rows();

  const Databases& databases_;
  const RepairOptions& options_;
  std::vector<TableDrift> tables_;
  Spool spool_;
  std::optional<Connection> source_locks_;
};

}  // namespace hellpk::cli

// Compares many tables under one snapshot on each side.
#pragma once

#include "cli/compare/methods.h"
#include "cli/compare/snapshot.h"
#include "cli/compare/spool.h"

namespace hellpk::cli {

// What came of comparing one table's two snapshots.
struct Compared {
  const TablePair& pair;
  std::optional<std::string> error{};  // If so, the rest is partial.
  Both<Reading> read{};
  std::vector<Spool::Batch> batches{};  // of the differences, in key order
  Tally tally{};
  double seconds = 0;
  bool has_later_snapshot = false;  // than the other tables: see Rewritten

  // For the summary: how many rows each side has, and how it read them.
  std::string reading() const;
};

// How long a table that differs stays locked.
enum class Locks {
  kRelease,
  kDuringVisit,  // The visit may look rows up, under the snapshots of the comparison.
  kKeep,         // until end_reading(). The snapshots then never change, and Rewritten is an error.
};

// For after begin_reading(); it leaves a transaction open, which unless kKeep may hold the last
// table's lock. It visits each table once, on this thread, in order but for any that needed a later
// snapshot. One table's error does not stop the others.
void compare_tables(const Databases& databases, const std::vector<TablePair>& pairs,
                    const CompareOptions& options, Spool& spool, Locks locks,
                    const std::function<void(Compared&)>& visit);

// Notes the outcome for one table, with whatever qualifies it.
void summarize(const TablePair& pair, const Tally& tally, const std::string& reading);

}  // namespace hellpk::cli

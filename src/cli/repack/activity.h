// The traces of pg_repack in the database: a run at work, or what a dead one left.
#pragma once

#include <chrono>
#include <optional>

#include "cli/repack/patience.h"
#include "cli/repack/table.h"

namespace hellpk::cli::repack {

struct Activity {
  std::string pid;
  std::string step;  // empty between the steps that have a name

  bool is_replaying() const;
};

// What a pg_repack is doing to the table, if one is at work on it.
std::optional<Activity> current_activity(Connection& database, const Table& table);

// Nothing once the log is gone.
std::optional<Backlog> measure_backlog(Connection& database, const Table& table);

// "process 123", with its role and application, and the age of its transaction.
std::string describe_process(Connection& database, const std::string& pid);

// A DETAIL line about the oldest transaction that has a lock on the table; empty if none has.
std::string lock_holder_detail(Connection& database, const Table& table);

// Whether its trigger or work tables exist. The trigger logs every write until it is dropped.
bool has_work_objects(Connection& database, const Table& table);

// Drops them once no pg_repack uses them. It asks for the table's lock in short tries, so that
// other sessions never queue behind it for long. Throws when `patience` runs out.
void drop_work_objects(Connection& database, const Table& table, std::chrono::seconds patience);

}  // namespace hellpk::cli::repack

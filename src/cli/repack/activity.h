// The traces of pg_repack in the database: a run at work, or what a dead one left.
#pragma once

#include <chrono>
#include <optional>

#include "cli/repack/table.h"

namespace hellpk::cli::repack {

// What a pg_repack is doing to the table, if one is at work on it.
std::optional<std::string> current_step(Connection& database, const Table& table);

// Whether its trigger or work tables exist. The trigger logs every write until it is dropped.
bool has_work_objects(Connection& database, const Table& table);

// Drops them once no pg_repack uses them. It asks for the table's lock in short tries, so that
// other sessions never queue behind it for long. Throws when `patience` runs out.
void drop_work_objects(Connection& database, const Table& table, std::chrono::seconds patience);

}  // namespace hellpk::cli::repack

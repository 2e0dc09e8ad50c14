// Taking locks without making the application, or the apply worker, the victim of a deadlock.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cli/db/connection.h"

namespace hellpk::cli {

// The mode that keeps other writers out, and lets readers go on.
inline constexpr const char* kExcludeWriters = "SHARE ROW EXCLUSIVE";

// The tables are given as for a FROM clause.
std::string lock_statement(const std::vector<std::string>& tables, const char* mode);

// Shorter than the server's usual deadlock_timeout.
inline constexpr std::chrono::milliseconds kShortTurn{400};

// Tries one locking statement inside a transaction, until it succeeds or `patience` runs out. After
// each `turn`, or the session's statement_timeout if that is less, it gives back what it took.
bool try_lock(Connection& connection, const std::string& statement,
              std::chrono::milliseconds patience, std::chrono::milliseconds turn);

}  // namespace hellpk::cli

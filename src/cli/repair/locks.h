// Taking locks without making the application, or the apply worker, the victim of a deadlock.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cli/connection.h"

namespace hellpk::cli {

// The mode that keeps other writers out, and lets readers go on.
inline constexpr const char* kExcludeWriters = "SHARE ROW EXCLUSIVE";

// The tables are given as for a FROM clause.
std::string lock_statement(const std::vector<std::string>& tables, const char* mode);

// Runs one locking statement inside a transaction. After `patience` it gives back what it took.
bool try_lock(Connection& connection, const std::string& statement,
              std::chrono::milliseconds patience);

// The same, in turns that are shorter than the server's usual deadlock_timeout.
bool try_lock_in_turns(Connection& connection, const std::string& statement,
                       std::chrono::milliseconds patience);

}  // namespace hellpk::cli

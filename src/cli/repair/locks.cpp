#include "cli/repair/locks.h"

#include <algorithm>
#include <array>

#include "cli/compare/text.h"
#include "cli/console.h"

namespace hellpk::cli {

std::string lock_statement(const std::vector<std::string>& tables, const char* mode) {
  return "LOCK " + join(tables) + " IN " + mode + " MODE";
}

bool try_lock(Connection& connection, const std::string& statement,
              std::chrono::milliseconds patience) {
  set_activity("waiting for locks");
  try {
    connection.execute(
        "SAVEPOINT attempt; SET LOCAL statement_timeout = " + std::to_string(patience.count()) +
        ';' + statement + "; SET LOCAL statement_timeout = 0; RELEASE attempt");
    return true;
  } catch (const DatabaseError& error) {
    constexpr std::array kGaveUp{"57014", "55P03", "40P01"};  // either timeout, or a deadlock
    if (std::find(kGaveUp.begin(), kGaveUp.end(), error.sqlstate()) == kGaveUp.end()) throw;
    connection.execute("ROLLBACK TO attempt; RELEASE attempt");
    return false;
  }
}

bool try_lock_in_turns(Connection& connection, const std::string& statement,
                       std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds kTurn{400};
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!try_lock(connection, statement, kTurn)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace hellpk::cli

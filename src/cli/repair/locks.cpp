#include "cli/repair/locks.h"

#include <algorithm>
#include <array>

#include "cli/base/console.h"
#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

std::chrono::milliseconds statement_timeout(Connection& connection) {
  return std::chrono::milliseconds(
      connection
          .query("SELECT setting FROM pg_catalog.pg_settings "
                 "WHERE name OPERATOR(pg_catalog.=) 'statement_timeout'")
          .integer(0, 0));
}

bool take_turn(Connection& connection, const std::string& statement,
               std::chrono::milliseconds turn) {
  try {
    connection.execute(
        "SAVEPOINT attempt; SET LOCAL statement_timeout = " + std::to_string(turn.count()) + ';' +
        statement + "; SET LOCAL statement_timeout TO DEFAULT; RELEASE attempt");
    return true;
  } catch (const DatabaseError& error) {
    constexpr std::array kGaveUp{"57014", "55P03", "40P01"};  // either timeout, or a deadlock
    if (std::find(kGaveUp.begin(), kGaveUp.end(), error.sqlstate()) == kGaveUp.end()) throw;
    connection.execute("ROLLBACK TO attempt; RELEASE attempt");
    return false;
  }
}

}  // namespace

std::string lock_statement(const std::vector<std::string>& tables, const char* mode) {
  return "LOCK " + join(tables) + " IN " + mode + " MODE";
}

bool try_lock(Connection& connection, const std::string& statement,
              std::chrono::milliseconds patience, std::chrono::milliseconds turn) {
  set_activity("waiting for locks");
  if (const auto limit = statement_timeout(connection); limit.count() > 0)
    turn = std::min(turn, limit);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!take_turn(connection, statement, turn)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace hellpk::cli

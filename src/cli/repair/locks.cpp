#include "cli/repair/locks.h"

#include <algorithm>
#include <array>

#include "cli/base/console.h"
#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// The user's own timeout holds if it is shorter.
constexpr const char* kTurn = R"(
  SAVEPOINT attempt;
  SELECT pg_catalog.set_config('statement_timeout', '{turn}', true)
  WHERE pg_catalog.interval_eq(pg_catalog.current_setting('statement_timeout')::interval, '0')
     OR pg_catalog.interval_gt(pg_catalog.current_setting('statement_timeout')::interval, '{turn} ms');
  {statement};
  SET LOCAL statement_timeout TO DEFAULT;
  RELEASE attempt)";

bool take_turn(Connection& connection, const std::string& statement,
               std::chrono::milliseconds turn) {
  try {
    connection.execute(
        fill(kTurn, {{"turn", std::to_string(turn.count())}, {"statement", statement}}));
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
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!take_turn(connection, statement, turn)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace hellpk::cli

#include "cli/repair/destination.h"

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/repair/locks.h"

namespace hellpk::cli {

Destination::Destination(const Connection& compared, const RepairOptions& options)
    : compared_(compared), wait_seconds_(options.wait_seconds) {
  if (options.apply) target_.emplace(kSameDatabase, compared);
  // Each statement has to see what was committed before the tables were locked.
  const std::string begin = "BEGIN ISOLATION LEVEL READ COMMITTED";
  if (target_) {
    target_->defer(begin);
    target_->check_same_database();
    if (options.resync) run(kCommitDurably);
  } else {
    // A script may be run through a pooler, so no setting outlasts its transaction.
    run(begin + ";\nSET LOCAL client_encoding = " + quote_literal(compared_.client_encoding()) +
        ";\n" + pinned_settings("SET LOCAL"));
  }
  // The checks of domains expect the search path of an ordinary session. The statements that list
  // the changes look up no name on it.
  run("SET LOCAL search_path TO DEFAULT;\nSET LOCAL lock_timeout = '" +
      std::to_string(wait_seconds_) + "s';\n");
}

void Destination::run(const std::string& statements) {
  if (!target_)
    return print(printable_sql(compared_.to_server(statements), compared_.client_encoding()));
  target_->execute(statements);
}

// Only a long wait makes autovacuum give way, so the first lock, which no writer minds, may take
// one. The second may not: the apply worker takes the same tables in any order.
void Destination::lock(const std::vector<std::string>& tables) {
  using namespace std::chrono;
  const seconds wait(wait_seconds_);
  const auto deadline = steady_clock::now() + wait;
  if (!target_ ||
      (try_lock(*target_, lock_statement(tables, "SHARE UPDATE EXCLUSIVE"), wait, wait) &&
       try_lock(*target_, lock_statement(tables, kExcludeWriters),
                ceil<milliseconds>(deadline - steady_clock::now()), kShortTurn))) {
    return;
  }
  std::vector<std::string> names = tables;
  for (std::string& name : names) name.erase(0, name.starts_with("ONLY ") ? 5 : 0);
  target_->fail("could not lock " + join(names) + " within " + counted(wait_seconds_, "second") +
                "\nHINT: Another transaction is writing there. Raise --wait.");
}

void Destination::commit() { target_ ? target_->commit() : run("COMMIT;\n"); }

}  // namespace hellpk::cli

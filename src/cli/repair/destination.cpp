#include "cli/repair/destination.h"

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/repair/locks.h"

namespace hellpk::cli {
namespace {

// Each statement has to see what was committed before the tables were locked.
constexpr const char* kBegin = "BEGIN ISOLATION LEVEL READ COMMITTED;\n";

// The checks of domains expect the search path of an ordinary session. The statements that list the
// changes look up no name on it.
constexpr const char* kUsualPath = "SET LOCAL search_path TO DEFAULT;\n";

// It may be run through a pooler, so no setting outlasts its transaction.
class Script final : public Destination {
 public:
  Script(const RepairOptions& options, std::string client_encoding)
      : client_encoding_(std::move(client_encoding)) {
    print(kBegin + ("SET LOCAL client_encoding = " + quote_literal(client_encoding_)) + ";\n" +
          pinned_settings("SET LOCAL") + kUsualPath + "SET LOCAL lock_timeout = '" +
          std::to_string(options.wait_seconds) + "s';\n");
  }

  void run(const std::string& statements) override {
    print(printable_sql(statements, client_encoding_));
  }
  void lock(const std::vector<std::string>&) override {}
  void commit() override { print("COMMIT;\n"); }

 private:
  const std::string client_encoding_;
};

class Target final : public Destination {
 public:
  Target(const RepairOptions& options, Connection& compared)
      : connection_(kSameDatabase, compared), wait_(options.wait_seconds) {
    connection_.limit_lock_waits(options.wait_seconds);
    connection_.execute(kBegin);
    connection_.check_same_database();
    connection_.execute(kUsualPath);
  }

  void run(const std::string& statements) override { connection_.execute(statements); }

  // Only a long wait makes autovacuum give way, so the first lock, which no writer minds, may take
  // one. The second may not: the apply worker takes the same tables in any order.
  void lock(const std::vector<std::string>& tables) override {
    const auto deadline = std::chrono::steady_clock::now() + wait_;
    const auto time_left = [&] {
      return std::chrono::ceil<std::chrono::milliseconds>(deadline -
                                                          std::chrono::steady_clock::now());
    };
    if (!try_lock(connection_, lock_statement(tables, "SHARE UPDATE EXCLUSIVE"), wait_, wait_) ||
        !try_lock(connection_, lock_statement(tables, kExcludeWriters), time_left(), kShortTurn)) {
      connection_.fail("could not lock " + join(tables) + " within " +
                       counted(wait_.count(), "second") +
                       "\nHINT: Another transaction is writing there. Raise --wait.");
    }
  }

  void commit() override { connection_.commit(); }

 private:
  Connection connection_;
  const std::chrono::seconds wait_;
};

}  // namespace

std::unique_ptr<Destination> print_script(const RepairOptions& options, Connection& compared) {
  return std::make_unique<Script>(options, compared.client_encoding());
}

std::unique_ptr<Destination> apply_to_target(const RepairOptions& options, Connection& compared) {
  return std::make_unique<Target>(options, compared);
}

}  // namespace hellpk::cli

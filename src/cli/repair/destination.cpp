#include "cli/repair/destination.h"

#include "cli/compare/text.h"
#include "cli/console.h"
#include "cli/repair/locks.h"

namespace hellpk::cli {
namespace {

// Each statement has to see what was committed before the tables were locked. Triggers, checks and
// domains expect the search path of an ordinary session.
constexpr const char* kBegin = R"(BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL search_path TO DEFAULT;
)";

class Script final : public Destination {
 public:
  Script(const RepairOptions& options, const std::string& client_encoding) {
    print("SET client_encoding = " + quote_literal(client_encoding) + ";\n" +
          pinned_settings("SET") + kBegin + "SET LOCAL lock_timeout = '" +
          std::to_string(options.wait_seconds) + "s';\n");
  }

  void run(const std::string& statements) override { print(statements); }
  void lock(const std::vector<std::string>&) override {}
  void commit() override { print("COMMIT;\n"); }
};

class Target final : public Destination {
 public:
  explicit Target(const RepairOptions& options)
      : connection_(label_of(kTarget), options.conninfo[kTarget]), wait_(options.wait_seconds) {
    connection_.limit_lock_waits(options.wait_seconds);
    connection_.execute(kBegin);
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
    if (!try_lock(connection_, lock_statement(tables, "SHARE UPDATE EXCLUSIVE"), wait_) ||
        !try_lock_in_turns(connection_, lock_statement(tables, kExcludeWriters), time_left())) {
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

std::unique_ptr<Destination> print_script(const RepairOptions& options,
                                          const std::string& client_encoding) {
  return std::make_unique<Script>(options, client_encoding);
}

std::unique_ptr<Destination> apply_to_target(const RepairOptions& options) {
  return std::make_unique<Target>(options);
}

}  // namespace hellpk::cli

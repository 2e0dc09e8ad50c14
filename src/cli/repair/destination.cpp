#include "cli/repair/destination.h"

#include "cli/compare/text.h"
#include "cli/console.h"
#include "cli/repair/locks.h"

namespace hellpk::cli {
namespace {

// Each statement has to see what was committed before the tables were locked.
constexpr const char* kBegin = "BEGIN ISOLATION LEVEL READ COMMITTED;\n";
constexpr const char* kExcludeWriters = "SHARE ROW EXCLUSIVE";

std::string lock_statement(const std::vector<std::string>& tables, const char* mode) {
  return "LOCK " + join(tables) + " IN " + mode + " MODE;\n";
}

class Script final : public Destination {
 public:
  explicit Script(const std::string& client_encoding) {
    print("SET client_encoding = " + quote_literal(client_encoding) + ";\n" + kPinnedSettings +
          kBegin);
  }

  void run(const std::string& statements) override { print(statements); }
  void lock(const std::vector<std::string>& tables) override {
    print('\n' + lock_statement(tables, kExcludeWriters));
  }
  void commit() override { print("COMMIT;\n"); }
};

class Target final : public Destination {
 public:
  explicit Target(const RepairOptions& options)
      : connection_(label_of(kTarget), options.conninfo[kTarget]), wait_(options.wait_seconds) {
    connection_.execute(kBegin);
  }

  void run(const std::string& statements) override { connection_.execute(statements); }

  // Only a long wait makes autovacuum give way, so the first lock, which no writer minds, may take
  // one. The second may not: the apply worker takes the same tables in any order.
  void lock(const std::vector<std::string>& tables) override {
    if (!try_lock(connection_, lock_statement(tables, "SHARE UPDATE EXCLUSIVE"), wait_) ||
        !try_lock_in_turns(connection_, lock_statement(tables, kExcludeWriters), wait_)) {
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

std::unique_ptr<Destination> print_script(const std::string& client_encoding) {
  return std::make_unique<Script>(client_encoding);
}

std::unique_ptr<Destination> apply_to_target(const RepairOptions& options) {
  return std::make_unique<Target>(options);
}

}  // namespace hellpk::cli

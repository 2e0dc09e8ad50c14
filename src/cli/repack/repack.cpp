#include "cli/repack/repack.h"

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/repack/activity.h"
#include "cli/repack/child.h"
#include "cli/repack/delayed_interrupt.h"
#include "cli/repack/login.h"
#include "cli/repack/refusals.h"

namespace hellpk::cli::repack {
namespace {

using namespace std::chrono_literals;

// The process that a line of pg_repack's says it is waiting for, as it does once a second.
std::optional<std::string> awaited_process(const std::string& line) {
  constexpr std::string_view kLead = "transactions to finish. First PID: ";
  const size_t lead = line.find(kLead);
  if (!line.starts_with("NOTICE: Waiting for ") || lead == line.npos) return std::nullopt;
  return line.substr(lead + kLead.size());
}

class Job {
 public:
  Job(Connection& database, const Table& table, const Options& options)
      : database_(database),
        table_(table),
        options_(options),
        patience_(std::chrono::seconds(options.wait_seconds)) {}

  void run() {
    if (table_.order.empty()) {
      throw std::runtime_error(
          "a cluster column is missing\nHINT: Call hellpk_cluster() again, or hellpk_uncluster().");
    }
    if (const auto other = current_activity(database_, table_)) {
      throw std::runtime_error("another pg_repack is at work on it: " +
                               describe_process(database_, other->pid));
    }
    if (has_work_objects(database_, table_)) {
      report(options_.dry_run ? "would remove what an interrupted pg_repack left"
                              : "removing what an interrupted pg_repack left");
      if (!options_.dry_run) clean_up();
    }

    const Locality before = measure_locality(database_, table_);
    const bool has_parents = !before.pages_per_parent.empty();
    const std::string state = has_parents ? before.pages_per_parent + " pages per parent, ideal " +
                                                before.ideal_pages_per_parent
                                          : "no row has a parent";
    if (!before.needs_repack && !options_.force) return report(state + ": left alone");

    progress(state);
    refuse_if_unsafe(database_, table_, options_.trusted_triggers);
    if (!options_.force) refuse_if_sorting_cannot_help(before);
    login_.emplace(database_);
    if (options_.dry_run) {
      run_pg_repack();  // which checks its own version against the server's
      return report(state + ": would be repacked");
    }
    rewrite();
    const Locality after = measure_locality(database_, table_);
    // On a busy table, the rows written meanwhile can keep a good result above the mark.
    if (after.needs_repack && (!has_parents || 2 * std::stod(after.pages_per_parent) >
                                                   std::stod(before.pages_per_parent))) {
      throw std::runtime_error(
          "it was rewritten in key order, but still has " + after.pages_per_parent +
          " pages per parent, ideal " + after.ideal_pages_per_parent +
          "\nHINT: Sorting gathers neither rows whose keys were not made for their parents, nor "
          "rows written meanwhile.");
    }
    report(state + ": repacked" + (has_parents ? ", now " + after.pages_per_parent : ""));
  }

 private:
  // Each stray row can cost its parent a page, and twice the ideal is what needs a repack.
  void refuse_if_sorting_cannot_help(const Locality& locality) {
    const int64_t strays = count_stray_rows(database_, table_);
    if (strays <= locality.ideal_pages) return;
    throw std::runtime_error(
        std::to_string(strays) +
        " rows have a key that was not made for their parent, or none, so sorting by key would "
        "not gather them\nHINT: Give them keys from hellpk_new(), then call hellpk_attach() again "
        "to validate.");
  }

  // pg_repack reports success even when it skipped the table, so believe only the database.
  void rewrite() {
    inherit_fillfactor(database_, table_);
    const std::string old_file = file_number(database_, table_);
    run_pg_repack_and_clean_up();
    if (file_number(database_, table_) == old_file) {
      throw std::runtime_error(
          "pg_repack gave up, and the table is as it was" + lock_holder_detail(database_, table_) +
          "\nHINT: It needs a moment when no transaction uses the table. Try again, or raise "
          "--wait-timeout.");
    }
    if (!was_sorted(database_, table_)) {
      throw std::runtime_error("pg_repack rewrote the table, but not in key order");
    }
  }

  void run_pg_repack_and_clean_up() {
    const DelayedInterrupt until_clean;
    try {
      run_pg_repack();
    } catch (const std::exception&) {
      clean_up_after_run();
      throw;
    }
    clean_up_after_run();
  }

  // The order is spelled out, because a partition made later has no CLUSTER mark.
  void run_pg_repack() {
    std::vector<std::string> arguments{options_.program,
                                       "--no-kill-backend",
                                       "--no-password",
                                       "--elevel=NOTICE",
                                       "--wait-timeout=" + std::to_string(options_.wait_seconds),
                                       "--table=" + table_.name,
                                       "--order-by=" + table_.order};
    if (options_.dry_run) arguments.emplace_back("--dry-run");
    Child child(arguments, login_->environment());
    // After an error it only cleans up, asking for the table's lock without pause or end.
    const auto relay_until_error = [&](const std::string& line) {
      if (const auto pid = awaited_process(line)) {
        wait_for_older_transaction(*pid);
      } else {
        note("pg_repack: " + login_->censored(line));
      }
      return !line.starts_with("ERROR:");
    };
    const bool succeeded = child.wait(relay_until_error, [&] {
      if (DelayedInterrupt::is_pending()) throw std::runtime_error("interrupted");
      watch();
    });
    if (!succeeded) throw std::runtime_error("pg_repack failed");
  }

  void wait_for_older_transaction(const std::string& pid) {
    if (!patience_.allows_older_transaction()) {
      throw std::runtime_error(
          "gave up after waiting " + counted(options_.wait_seconds, "second") + " for " +
          describe_process(database_, pid) +
          ", and the table is as it was\nHINT: pg_repack waits for every transaction that is older "
          "than its copy, whatever tables it uses. End that one, or raise --wait-timeout.");
    }
    if (std::exchange(awaited_pid_, pid) != pid)
      progress("waiting for " + describe_process(database_, pid));
  }

  void watch() {
    const std::optional<Activity> activity = current_activity(database_, table_);
    if (!activity || activity->step.empty()) return;
    if (std::exchange(last_step_, activity->step) != activity->step) progress(activity->step);
    if (activity->is_replaying()) watch_backlog();
  }

  void watch_backlog() {
    const std::optional<Backlog> backlog = measure_backlog(database_, table_);
    if (!backlog || backlog->size == 0) return;
    const std::string behind = "about " + counted(backlog->size, "change") + " behind";
    if (!patience_.allows(*backlog)) {
      throw std::runtime_error(
          "gave up " + behind +
          ", as the table is written faster than pg_repack can replay. The table is as it was\n"
          "HINT: Run it at a quieter time, or raise --wait-timeout to outlast a burst of writes.");
    }
    const auto now = std::chrono::steady_clock::now();
    if (now < next_backlog_report_) return;
    next_backlog_report_ = now + 5s;
    progress(behind);
  }

  void clean_up_after_run() {
    if (!has_work_objects(database_, table_)) return;
    progress("removing pg_repack's trigger and work tables");
    clean_up();
  }

  void clean_up() {
    drop_work_objects(database_, table_, std::chrono::seconds(options_.wait_seconds));
  }

  void progress(const std::string& text) const {
    if (!options_.quiet) note(table_.name + ": " + text);
  }

  void report(const std::string& text) const { print(printable(table_.name + ": " + text) + '\n'); }

  Connection& database_;
  const Table& table_;
  const Options& options_;
  Patience patience_;
  std::optional<Login> login_;
  std::string last_step_;
  std::string awaited_pid_;
  std::chrono::steady_clock::time_point next_backlog_report_;
};

}  // namespace

void repack_if_decayed(Connection& database, const Table& table, const Options& options) {
  try {
    Job(database, table, options).run();
  } catch (const DatabaseError& error) {
    if (error.sqlstate() != "55P03") throw;  // lock_not_available
    throw std::runtime_error("could not read it within " + counted(options.wait_seconds, "second") +
                             lock_holder_detail(database, table) +
                             "\nHINT: Try again, or raise --wait-timeout.");
  }
}

}  // namespace hellpk::cli::repack

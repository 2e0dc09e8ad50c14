// The small tables come first, in batches. Then all jobs together read each large table, and last
// each job takes one table at a time.
#include "cli/compare/comparison.h"

#include <atomic>
#include <deque>
#include <thread>

#include "cli/base/console.h"
#include "cli/base/interrupt.h"
#include "cli/base/text.h"
#include "cli/compare/batch.h"
#include "cli/compare/rows.h"

namespace hellpk::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMostInBatch = 500;
constexpr int64_t kLeastPagesToSplit = 1024;

// A recheck takes a row that it cannot find for deleted, so it must start from rows that were
// found.
Differences with_tuples(const Databases& databases, const TablePair& pair,
                        Differences differences) {
  RowReader(databases, pair)
      .read(differences, /*with_values=*/false, [&](size_t i, const Both<Row>& rows) {
        check_found(pair, differences[i], rows);
        differences[i].compared_tuples = {rows[kSource].tuple(), rows[kTarget].tuple()};
      });
  return differences;
}

struct Task {
  explicit Task(Compared compared) : compared(std::move(compared)) {}

  Compared compared;
  bool is_rewritten = false;
  std::atomic<bool> is_done = false;  // Until then, only the job that took it may touch it.
};

class Comparison {
 public:
  Comparison(const Databases& databases, const std::vector<TablePair>& pairs,
             const CompareOptions& options, Spool& spool, Locks locks,
             const std::function<void(Compared&)>& visit)
      : main_(databases), options_(options), spool_(spool), locks_(locks), visit_(visit) {
    for (const TablePair& pair : pairs) tasks_.emplace_back(Compared{pair});
  }

  void run() {
    start_jobs();
    settle_equal_tables();
    for (Task* task : open_tasks()) {
      if (jobs_.size() == 1 || !is_large(task->compared.pair)) continue;
      compare(*task, jobs_);
      visit_finished_tables(task);
      release_locks(main_);
    }
    const std::vector<Task*> rest = open_tasks();
    share(rest.size(), [&](const Databases& job, size_t i) {
      compare(*rest[i], {&job});
      if (&job == &main_) visit_finished_tables(rest[i]);
    });
    visit_finished_tables(nullptr);
    more_jobs_.clear();
    for (Task* task : rewritten_) compare_under_later_snapshot(*task);
  }

 private:
  static bool is_large(const TablePair& pair) {
    return std::ranges::all_of(pair.tables, &Table::is_stored) &&
           std::max(pair.tables[kSource].pages, pair.tables[kTarget].pages) >= kLeastPagesToSplit;
  }

  std::vector<Task*> open_tasks() {
    std::vector<Task*> open;
    for (Task& task : tasks_) {
      if (!task.is_done) open.push_back(&task);
    }
    return open;
  }

  void start_jobs() {
    for (const Side side : kSides) main_[side].check_same_database();
    if (options_.jobs > 1) {
      const Both<Result> exported = main_.query("SELECT pg_catalog.pg_export_snapshot()");
      std::vector<std::future<std::unique_ptr<Databases>>> starting(options_.jobs - 1);
      std::ranges::generate(starting, [&] {
        return std::async(std::launch::async, [&] {
          auto job = std::make_unique<Databases>(kSameDatabase, main_);
          begin_reading(*job, {exported[kSource].text(0, 0), exported[kTarget].text(0, 0)});
          keep_locks(*job);
          return job;
        });
      });
      for (auto& job : starting) jobs_.push_back(more_jobs_.emplace_back(job.get()).get());
    }
    keep_locks(main_);
  }

  // Calls `work` once for each number below `count`, with whichever job is free.
  void share(size_t count, const std::function<void(const Databases&, size_t)>& work) {
    std::atomic<size_t> next = 0;
    std::atomic_flag has_failed;
    std::exception_ptr first_error;
    const auto run_job = [&](const Databases* job) {
      try {
        bool has_worked = false;
        for (size_t i; (i = next++) < count; has_worked = true) work(*job, i);
        if (has_worked && (jobs_.size() > 1 || locks_ == Locks::kKeep)) release_locks(*job);
      } catch (...) {
        if (!has_failed.test_and_set()) first_error = std::current_exception();
        if (jobs_.size() > 1) interrupt();
      }
    };
    {
      std::vector<std::jthread> threads;
      for (const auto& job : more_jobs_) threads.emplace_back(run_job, job.get());
      run_job(&main_);
    }
    if (first_error) std::rethrow_exception(first_error);
  }

  void settle_equal_tables() {
    std::vector<Task*> small = open_tasks();
    std::erase_if(small, [](const Task* task) { return !suits_batch(task->compared.pair); });
    // Only a table's own comparison finds out whether a key that the user named is one.
    if (small.size() < 2 || !options_.key.empty()) return;
    std::vector<const TablePair*> pairs(small.size());
    std::ranges::transform(small, pairs.begin(),
                           [](const Task* task) { return &task->compared.pair; });
    const size_t size = std::min(kMostInBatch, (small.size() - 1) / jobs_.size() + 1);
    share((small.size() - 1) / size + 1, [&](const Databases& job, size_t batch) {
      const size_t first = batch * size;
      set_activity("comparing small tables: " + std::to_string(first) + " of " +
                   std::to_string(small.size()));
      const Clock::time_point start = Clock::now();
      const auto rows = find_equal_tables(
          job, std::span(pairs).subspan(first, std::min(size, small.size() - first)));
      for (size_t i = 0; i < rows.size(); ++i) {
        if (!rows[i]) continue;
        Compared& compared = small[first + i]->compared;
        compared.read.fill({*rows[i], compared.pair.by_sql ? "SQL" : "scan"});
        compared.seconds = seconds_since(start) / static_cast<double>(rows.size());
        small[first + i]->is_done = true;
      }
    });
  }

  // Runs a step for one table, whose error is its own unless a connection is lost.
  static void attempt(Task& task, const Jobs& jobs, const std::function<void()>& step) {
    try {
      step();
    } catch (const DatabaseError& error) {
      if (!std::ranges::all_of(jobs, &Databases::are_open)) throw;
      for (const Databases* job : jobs) job->abandon();
      task.compared.error = error.what();
      task.is_rewritten = dynamic_cast<const Rewritten*>(&error) != nullptr;
    }
  }

  // A job that waited for the table would queue behind whoever waits for the first job's lock.
  static Jobs lock(const Jobs& jobs, const TablePair& pair) {
    lock_for_reading(*jobs[0], pair);
    Jobs locking{jobs[0]};
    for (size_t i = 1; i < jobs.size(); ++i) {
      try {
        lock_for_reading(*jobs[i], pair, /*may_wait=*/false);
        locking.push_back(jobs[i]);
      } catch (const DatabaseError&) {
        release_locks(*jobs[i]);
      }
    }
    return locking;
  }

  // The first job keeps its lock.
  void compare(Task& task, const Jobs& jobs) {
    Compared& compared = task.compared;
    const TablePair& pair = compared.pair;
    const Clock::time_point start = Clock::now();
    attempt(task, jobs, [&] {
      const Consumer keep = [&](const Differences& differences) {
        compared.tally.add(differences);
        compared.batches.push_back(spool_.write(differences));
      };
      const Jobs locking = lock(jobs, pair);
      compared.read = pair.by_sql ? compare_by_sql(locking, pair, keep)
                                  : compare_by_extension(locking, pair, options_, keep);
      for (const Databases* job : locking) check_after_reading(*job, pair);
      // Rows with no key are never looked up through an index.
      if (pair.replicated.feeds.empty() || options_.ignore_lag || pair.is_keyless()) return;
      for (Spool::Batch& batch : compared.batches)
        batch = spool_.write(with_tuples(*jobs[0], pair, spool_.read(batch)));
    });
    for (size_t i = 1; i < jobs.size(); ++i) release_locks(*jobs[i]);
    compared.seconds = seconds_since(start);
    task.is_done = true;
  }

  // `locked` is the table that the main job has locked, if any.
  void visit_finished_tables(const Task* locked) {
    for (; visited_ < tasks_.size() && tasks_[visited_].is_done; ++visited_)
      visit(tasks_[visited_], locked);
  }

  void visit(Task& task, const Task*& locked) {
    Compared& compared = task.compared;
    const bool needs_lock =
        locks_ != Locks::kRelease && !compared.batches.empty() && !compared.error;
    const bool takes_lock = needs_lock && locked != &task;
    if (takes_lock) {
      locked = nullptr;
      attempt(task, {&main_}, [&] { lock_for_reading(main_, compared.pair); });
    }
    if (task.is_rewritten && locks_ != Locks::kKeep && !compared.has_later_snapshot) {
      rewritten_.push_back(&task);
    } else {
      if (needs_lock && locks_ == Locks::kKeep && !compared.error) keep_locks(main_);
      visit_(compared);
    }
    if (takes_lock) release_locks(main_);
  }

  // This time the lock comes first.
  void compare_under_later_snapshot(const Task& first) {
    end_reading(main_);
    begin_reading(main_);
    keep_locks(main_);
    Task task(Compared{.pair = first.compared.pair, .has_later_snapshot = true});
    compare(task, {&main_});
    const Task* locked = &task;
    visit(task, locked);
    release_locks(main_);
  }

  const Databases& main_;
  const CompareOptions& options_;
  Spool& spool_;
  const Locks locks_;
  const std::function<void(Compared&)>& visit_;
  std::deque<Task> tasks_;
  size_t visited_ = 0;
  std::vector<Task*> rewritten_;
  std::vector<std::unique_ptr<Databases>> more_jobs_;
  Jobs jobs_{&main_};
};

}  // namespace

std::string Compared::reading() const {
  std::vector<std::string> parts;
  for (const Side side : kSides) {
    const std::string& name = pair.tables[side].name;
    parts.push_back(label_of(side) + (name == pair.name() ? "" : ' ' + name) + ' ' +
                    counted(read[side].rows, "row") + " by " + read[side].method);
  }
  if (has_later_snapshot)
    parts.emplace_back("read last, as it was truncated, rewritten or restructured meanwhile");
  return join(parts);
}

void compare_tables(const Databases& databases, const std::vector<TablePair>& pairs,
                    const CompareOptions& options, Spool& spool, Locks locks,
                    const std::function<void(Compared&)>& visit) {
  Comparison(databases, pairs, options, spool, locks, visit).run();
}

}  // namespace hellpk::cli

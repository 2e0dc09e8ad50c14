#include <algorithm>
#include <climits>

// The library headers must come first.
#include "pg/module.h"
#include "pg/tree/launcher.h"
#include "pg/tree/locks.h"

extern "C" {
#include <access/xlog.h>
#include <common/pg_prng.h>
#include <postmaster/bgworker.h>
#include <utils/guc.h>
}

namespace hellpk::pg::tree {
namespace {

int refresh_interval = 2000;

bool start_worker(Job job, BackgroundWorkerHandle** handle) {
  BackgroundWorker worker{};
  strlcpy(worker.bgw_name, "hellpk tree refresh", sizeof worker.bgw_name);
  strlcpy(worker.bgw_library_name, "hellpk", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, "hellpk_tree_worker", sizeof worker.bgw_function_name);
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  worker.bgw_notify_pid = handle != nullptr ? MyProcPid : 0;
  job.database = MyDatabaseId;
  static_assert(sizeof job <= sizeof worker.bgw_extra);
  memcpy(worker.bgw_extra, &job, sizeof job);
  return RegisterDynamicBackgroundWorker(&worker, handle);
}

void report_no_worker(const Job& job) {
  ereport(job.urgency == Urgency::kPromised ? WARNING : LOG,
          errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
          errmsg("no background worker is free to refresh the fingerprint tree of table %u",
                 job.tables[0]),
          errhint("Call fingerprint_tree_refresh(), or increase max_worker_processes."));
}

}  // namespace

void define_settings() {
  DefineCustomIntVariable("hellpk.tree_refresh_interval",
                          "Changes to a table, on average, between background refreshes of its "
                          "fingerprint tree.",
                          "It counts for each 100,000 rows of the table, up to 25 times. Zero "
                          "turns background refreshes off.",
                          &refresh_interval, refresh_interval, 0, INT_MAX, PGC_SUSET, 0, nullptr,
                          nullptr, nullptr);
}

int seat_count() { return std::max(1, max_worker_processes / 4); }

// Sessions share no memory without preloading, so each change has an equal chance to be the one.
bool is_time_to_refresh(int64 changes, int patience) {
  return patience > 0 &&
         pg_prng_double(&pg_global_prng_state) * refresh_interval * patience < changes;
}

// Of more tables than fit, each has the same chance.
void Job::add(Oid table, Urgency wanted) {
  if (wanted == Urgency::kNone || refresh_interval == 0 || RecoveryInProgress()) return;
  if (wanted == Urgency::kRoutine &&
      (is_claimed(TreeLock::kQueue, table) || is_claimed(TreeLock::kRefresh, table))) {
    return;
  }
  urgency = std::max(urgency, wanted);
  ++offered;
  const size_t place = count < std::size(tables)
                           ? count++
                           : pg_prng_uint64_range(&pg_global_prng_state, 0, offered - 1);
  if (place < std::size(tables)) tables[place] = table;
}

void Job::drop_if_no_worker_is_free() {
  if (count == 0) return;
  for (int seat = 0; seat < seat_count(); ++seat) {
    if (!is_claimed(TreeLock::kSeat, seat)) return;
  }
  if (urgency == Urgency::kPromised) report_no_worker(*this);
  count = 0;
}

void Job::launch() {
  if (count > 0 && !start_worker(*this, nullptr)) report_no_worker(*this);
}

void make_store_in_background(Oid table) {
  Job job;
  job.only_makes_store = true;
  job.tables[job.count++] = table;
  BackgroundWorkerHandle* handle = nullptr;
  if (start_worker(job, &handle)) WaitForBackgroundWorkerShutdown(handle);
}

}  // namespace hellpk::pg::tree

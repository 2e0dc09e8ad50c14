#include "pg/tree/worker.h"

#include <utility>

#include "pg/base/compat.h"
#include "pg/module.h"
#include "pg/tree/refresh.h"

extern "C" {
#include <access/xact.h>
#include <commands/vacuum.h>
#include <common/pg_prng.h>
#include <miscadmin.h>
#include <parser/parser.h>
#include <pgstat.h>
#include <portability/instr_time.h>
#include <postmaster/bgworker.h>
#include <storage/latch.h>
#include <storage/lmgr.h>
#include <tcop/tcopprot.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
#include <utils/snapmgr.h>

PGDLLEXPORT void hellpk_tree_worker(Datum);
}

namespace hellpk::pg::tree {
namespace {

constexpr long kRetryMilliseconds = 200;
// A change costs less to merge among many, so a busy table's are first left to gather.
constexpr long kGatherMilliseconds = 700;

int refresh_interval = 2000;

struct Job {
  Oid database;
  Oid table;
  bool is_due;
};

// A step back of the wall clock would hold up every refresh of the table, so this uses a steady
// one.
void pause_for(long milliseconds) {
  instr_time start;
  INSTR_TIME_SET_CURRENT(start);
  for (;;) {
    instr_time passed;
    INSTR_TIME_SET_CURRENT(passed);
    INSTR_TIME_SUBTRACT(passed, start);
    const long left = milliseconds - static_cast<long>(INSTR_TIME_GET_MILLISEC(passed));
    if (left <= 0) return;
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, left, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
}

// Runs `body` in a transaction. Returns its error, if any, after rolling back.
const ErrorData* attempt(Callback<void()> body) {
  const ErrorData* volatile error = nullptr;
  SetCurrentStatementStartTimestamp();
  StartTransactionCommand();
  PG_TRY();
  {
    body();
    CommitTransactionCommand();
  }
  PG_CATCH();
  {
    HOLD_INTERRUPTS();
    MemoryContextSwitchTo(TopMemoryContext);
    error = CopyErrorData();
    if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) EmitErrorReport();
    AbortOutOfAnyTransaction();
    FlushErrorState();
    RESUME_INTERRUPTS();
  }
  PG_END_TRY();
  return error;
}

// The worker gives up its locks rather than wait for one, so it is never party to a deadlock.
const ErrorData* attempt_until_unblocked(Callback<void()> body, Callback<bool()> may_retry) {
  for (;;) {
    const ErrorData* error = attempt(body);
    if (error == nullptr || error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE) return error;
    if (!may_retry()) return nullptr;
    FreeErrorData(const_cast<ErrorData*>(error));
    pause_for(kRetryMilliseconds);
  }
}

bool is_transient(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
         category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR;
}

// Autovacuum comes too seldom for a log that is emptied every second, and may be off.
void vacuum_store() {
  if (!OidIsValid(own_objects().tree_store)) return;
  PortalContext = TopMemoryContext;
  MemoryContextSwitchTo(PortalContext);
  auto* statement = makeNode(VacuumStmt);
  statement->is_vacuumcmd = true;
  statement->rels = lappend(NIL, makeVacuumRelation(nullptr, own_objects().tree_store, NIL));
  for (const char* option : kVacuumOptions) {
    statement->options = lappend(statement->options, makeDefElem(pstrdup(option), nullptr, -1));
  }
  ExecVacuum(make_parsestate(nullptr), statement, true);
}

// One worker of a database at a time, or a few busy trees would sleep in all the worker slots.
void let_changes_gather(Oid table) {
  bool is_alone = false;
  attempt([&] { is_alone = acquire(TreeLock::kQueue, InvalidOid, true, false); });
  if (!is_alone) return;
  pgstat_report_activity(STATE_RUNNING, psprintf("gathering changes to table %u", table));
  pause_for(kGatherMilliseconds);
  release_from_session(TreeLock::kQueue, InvalidOid);
}

void run(Oid table, bool is_due) {
  // One worker at a time may wait, for a refresh or for any other lock; it will see what the
  // others came for. More would use up the server's worker slots.
  bool is_queued = false;
  const auto join_queue = [&] {
    if (!is_queued) attempt([&] { is_queued = acquire(TreeLock::kQueue, table, true, false); });
    return is_queued;
  };
  const auto refresh_in_turn = [&] {
    LockRelationOid(table, AccessShareLock);
    acquire(TreeLock::kRefresh, table, false, true);
    if (std::exchange(is_queued, false)) release_from_session(TreeLock::kQueue, table);
    if (!OidIsValid(own_objects().tree_store)) return;
    if (has_tree_trigger(table)) refresh(table, OnFailedTree::kLeave);
    erase_abandoned_trees();
  };
  if (!join_queue()) return;
  if (!is_due) let_changes_gather(table);
  pgstat_report_activity(STATE_RUNNING, psprintf("refreshing the tree of table %u", table));

  const ErrorData* error = attempt_until_unblocked(refresh_in_turn, join_queue);
  if (error != nullptr && !is_transient(*error)) {
    const char* failure = psprintf("The last refresh failed: %s.%s%s", error->message,
                                   error->detail != nullptr ? " " : "",
                                   error->detail != nullptr ? error->detail : "");
    attempt_until_unblocked([&] { erase(table, failure); }, [] { return true; });
  }
  attempt([] { vacuum_store(); });
}

}  // namespace

void define_settings() {
  DefineCustomIntVariable("hellpk.tree_refresh_interval",
                          "Changes to a table, on average, between background refreshes of its "
                          "fingerprint tree.",
                          "Zero turns background refreshes off.", &refresh_interval,
                          refresh_interval, 0, INT_MAX, PGC_SUSET, 0, nullptr, nullptr, nullptr);
}

// Sessions share no memory without preloading, so each change has an equal chance to be the one.
void consider_background_refresh(Oid table, int64 changes, bool is_due) {
  if (refresh_interval == 0) return;
  if (!is_due && pg_prng_double(&pg_global_prng_state) * refresh_interval >= changes) return;

  BackgroundWorker worker{};
  strlcpy(worker.bgw_name, "hellpk tree refresh", sizeof worker.bgw_name);
  strlcpy(worker.bgw_library_name, "hellpk", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, "hellpk_tree_worker", sizeof worker.bgw_function_name);
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  const Job job{MyDatabaseId, table, is_due};
  memcpy(worker.bgw_extra, &job, sizeof job);
  if (!RegisterDynamicBackgroundWorker(&worker, nullptr)) {
    ereport(
        is_due ? WARNING : LOG, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
        errmsg("no background worker is free to refresh the fingerprint tree of table %u", table),
        errhint("Call fingerprint_tree_refresh(), or increase max_worker_processes."));
  }
}

}  // namespace hellpk::pg::tree

void hellpk_tree_worker(Datum) {
  hellpk::pg::tree::Job job;
  memcpy(&job, MyBgworkerEntry->bgw_extra, sizeof job);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(job.database, InvalidOid, 0);

  constexpr const char* kSettings[][2] = {
      {"search_path", ""},
      {"role", "none"},
      {"default_transaction_isolation", "read committed"},
      {"default_transaction_read_only", "off"},
      {"lock_timeout", "50ms"},
      {"synchronous_commit", "off"},
  };
  for (const auto& [name, value] : kSettings)
    SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
  hellpk::pg::disable_transaction_timeout();
  hellpk::pg::tree::run(job.table, job.is_due);
}

// The background worker that a commit starts.
#include <utility>

#include "pg/base/allocate.h"
#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/tree/first_release.h"
#include "pg/tree/launcher.h"
#include "pg/tree/locks.h"
#include "pg/tree/refresh.h"
#include "pg/tree/yield.h"

extern "C" {
#include <access/xact.h>
#include <catalog/pg_database.h>
#include <catalog/pg_inherits.h>
#include <pgstat.h>
#include <portability/instr_time.h>
#include <postmaster/bgworker.h>
#include <storage/latch.h>
#include <storage/lmgr.h>
#include <storage/proc.h>
#include <storage/procarray.h>
#include <tcop/tcopprot.h>
#include <utils/memutils.h>

PGDLLEXPORT void hellpk_tree_worker(Datum);
}

namespace hellpk::pg::tree {
namespace {

constexpr long kRetryMilliseconds = 200;
// Starting a worker costs more than a small refresh, so a busy table's changes are left to gather.
constexpr long kGatherMilliseconds = 700;
// How long a worker may wait in all, for locks or for a prepared transaction.
constexpr long kPatienceMilliseconds = 5000;
// Space comes back in steps, each of which must be committed before the next.
constexpr int kMostUpkeepRounds = 6;

long patience_left = kPatienceMilliseconds;

// A step back of the wall clock would hold up every refresh, so this is a steady one.
long now() {
  instr_time time;
  INSTR_TIME_SET_CURRENT(time);
  return static_cast<long>(INSTR_TIME_GET_MILLISEC(time));
}

void pause_for(long milliseconds) {
  for (const long end = now() + milliseconds;;) {
    const long left = end - now();
    if (left <= 0) return;
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, left, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    yield_point();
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
  MemoryContextSwitchTo(TopMemoryContext);
  return error;
}

// False once the worker has waited long enough.
bool wait_a_moment() {
  patience_left -= kRetryMilliseconds;
  if (patience_left >= 0) pause_for(kRetryMilliseconds);
  return patience_left >= 0;
}

bool is_transient(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
         category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR;
}

enum class Outcome { kDone, kBlocked, kWantsUpkeep };

// The worker gives up its locks rather than wait for one, so it is never party to a deadlock.
Outcome attempt_on(Oid table, Callback<void()> body, const ErrorData** error = nullptr) {
  const ErrorData* raised = attempt([&] {
    LockRelationOid(table, AccessShareLock);
    if (has_tree_trigger(table)) body();
  });
  if (raised != nullptr && raised->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
    return Outcome::kBlocked;
  if (error != nullptr) *error = raised;
  return Outcome::kDone;
}

// Unlike a request for a lock, this keeps no new writer waiting behind a long one.
void await_current_writers(Oid table) {
  const List* members = find_all_inheritors(table, NoLock, nullptr);
  for (const Oid member : Each<Oid>(members)) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, member);
    WaitForLockers(tag, ShareRowExclusiveLock, false);
  }
}

// In a transaction of its own, since it locks writers out.
Outcome give_store(Oid table) {
  return attempt_on(table, [&] {
    if (!lacks_store(table)) return;
    await_current_writers(table);
    ensure_store(table);
  });
}

// One worker at a time may wait for a table; it will see what the others came for.
Outcome refresh_once(Oid table, bool& is_queued) {
  if (!is_queued) is_queued = try_to_claim(TreeLock::kQueue, table);
  if (!is_queued) return Outcome::kDone;
  pgstat_report_activity(STATE_RUNNING, psprintf("refreshing the tree of table %u", table));
  if (give_store(table) == Outcome::kBlocked) return Outcome::kBlocked;

  bool wants_upkeep = false;
  const ErrorData* error = nullptr;
  const auto refresh_in_turn = [&] {
    lock_for_refresh(table);
    if (std::exchange(is_queued, false)) release_claim(TreeLock::kQueue, table);
    refresh(table, Scope::kRoutine);
    wants_upkeep = has_space_to_reclaim(table);
  };
  if (attempt_on(table, refresh_in_turn, &error) == Outcome::kBlocked) return Outcome::kBlocked;
  if (error == nullptr) return wants_upkeep ? Outcome::kWantsUpkeep : Outcome::kDone;
  if (is_transient(*error)) return Outcome::kDone;
  const char* failure =
      psprintf("The last refresh failed: %s.%s%s", error->message,
               error->detail != nullptr ? " " : "", error->detail != nullptr ? error->detail : "");
  return attempt_on(table, [&] { erase(table, Stage::kEmpty, failure); });
}

struct Task {
  Oid table;
  bool is_queued = false;
  int upkeep_rounds = 0;
};

// In rounds, so that a table that is locked holds up no other.
void work_through(List* tasks) {
  while (tasks != NIL) {
    List* unfinished = NIL;
    for (Task* task : Each<Task*>(tasks)) {
      const Outcome outcome = refresh_once(task->table, task->is_queued);
      if (outcome == Outcome::kBlocked ||
          (outcome == Outcome::kWantsUpkeep && task->upkeep_rounds-- > 0)) {
        unfinished = lappend(unfinished, task);
      } else if (task->is_queued) {
        release_claim(TreeLock::kQueue, task->table);
      }
    }
    tasks = unfinished;
    if (tasks != NIL && !wait_a_moment()) {
      ereport(LOG, errmsg("gave up waiting to refresh the fingerprint tree of table %u",
                          static_cast<Task*>(linitial(tasks))->table));
      return;
    }
  }
}

// A tree's first build may have found no worker free, or no room in a job.
List* trees_that_await_a_build(List*& tried) {
  List* tasks = NIL;
  attempt([&] {
    const List* trees = all_trees();
    for (const TreeId* tree : Each<TreeId*>(trees)) {
      if (list_member_oid(tried, tree->table) || !awaits_build(*tree)) continue;
      in_context(TopMemoryContext, [&] {
        tasks = lappend(tasks, make<Task>(tree->table));
        tried = lappend_oid(tried, tree->table);
      });
    }
  });
  return tasks;
}

int take_a_seat() {
  for (int seat = 0; seat < seat_count(); ++seat) {
    if (try_to_claim(TreeLock::kSeat, seat)) return seat;
  }
  return -1;
}

// DROP DATABASE ... WITH (FORCE) ends only the processes of roles that its caller may signal.
void answer_to_database_owner() {
  MyProc->roleId = fields_of<Form_pg_database>(cached_row(DATABASEOID, MyDatabaseId))->datdba;
}

void run(const Job& job) {
  bool is_updated = false;
  attempt([&] {
    answer_to_database_owner();
    is_updated = !awaits_update();
  });
  if (!is_updated) return;
  const int seat = take_a_seat();
  if (seat < 0) return;
  start_yielding();
  if (job.only_makes_store) {
    while (give_store(job.tables[0]) == Outcome::kBlocked && wait_a_moment()) continue;
    return;
  }
  const bool is_routine = job.urgency == Urgency::kRoutine;
  while (!is_routine && TransactionIdIsValid(job.awaited) &&
         TransactionIdIsInProgress(job.awaited)) {
    if (!wait_a_moment()) return;
  }
  List* tasks = NIL;
  for (const Oid table : std::span(job.tables, job.count)) {
    if (!try_to_claim(TreeLock::kQueue, table)) continue;
    tasks = lappend(tasks, make<Task>(table, true, is_routine ? 0 : kMostUpkeepRounds));
  }
  // Only in the first seat, so that the others are free for work.
  if (is_routine && seat == 0 && tasks != NIL) {
    pgstat_report_activity(STATE_RUNNING, psprintf("gathering changes to table %u", job.tables[0]));
    pause_for(kGatherMilliseconds);
  }
  work_through(tasks);
  List* tried = NIL;
  while (List* more = trees_that_await_a_build(tried)) work_through(more);
}

}  // namespace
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
  hellpk::pg::tree::run(job);
}

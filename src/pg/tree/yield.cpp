#include <algorithm>
#include <span>

// The library headers must come first.
#include "pg/tree/locks.h"
#include "pg/tree/yield.h"

extern "C" {
#include <catalog/pg_database.h>
#include <storage/ipc.h>
#include <utils/timeout.h>
#include <utils/timestamp.h>
}

namespace hellpk::pg::tree {
namespace {

constexpr int kLookMilliseconds = 50;
constexpr int kLongestCallMilliseconds = 10'000;

// DROP DATABASE, its renaming and its use as a template hold this, and wait for sessions to end.
bool claims_database(const LockInstanceData& lock) {
  LOCKTAG database;
  SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
  return memcmp(&lock.locktag, &database, sizeof database) == 0 &&
         (lock.holdMask & (LOCKBIT_ON(ShareLock) | LOCKBIT_ON(AccessExclusiveLock))) != 0;
}

bool blocks(const LockInstanceData& held, const LockInstanceData& wanted) {
  return held.pid != wanted.pid && memcmp(&held.locktag, &wanted.locktag, sizeof(LOCKTAG)) == 0 &&
         (held.holdMask &
          GetLockTagsMethodTable(&held.locktag)->conflictTab[wanted.waitLockMode]) != 0;
}

// Whoever waits for a tree's own lock wants the very refresh that is under way. That is no reason
// to stop, unless others queue up behind them.
bool holds_anyone_up(int pid, std::span<const LockInstanceData> locks) {
  for (const LockInstanceData& wanted : locks) {
    if (wanted.waitLockMode == NoLock) continue;
    const bool is_blocked = std::any_of(locks.begin(), locks.end(), [&](const auto& held) {
      return held.pid == pid && blocks(held, wanted);
    });
    if (is_blocked && (!is_tree_lock(wanted.locktag) || holds_anyone_up(wanted.pid, locks))) {
      return true;
    }
  }
  return false;
}

// A signal handler cannot look at locks, so it cancels a call that has kept us from looking.
void on_timer() {
  static int missed_looks = 0;
  missed_looks = is_time_to_look ? missed_looks + 1 : 0;
  is_time_to_look = true;
  if (missed_looks * kLookMilliseconds < kLongestCallMilliseconds) return;
  missed_looks = 0;
  QueryCancelPending = true;
  InterruptPending = true;
}

}  // namespace

void start_yielding() {
  enable_timeout_every(RegisterTimeout(USER_TIMEOUT, on_timer),
                       TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kLookMilliseconds),
                       kLookMilliseconds);
}

// LockHasWaiters() cannot be asked about a lock that took the fast path, so this reads them all.
void yield_to_waiters() {
  is_time_to_look = false;
  LockData* status = GetLockStatusData();
  const std::span locks(status->locks, status->nelements);
  if (std::any_of(locks.begin(), locks.end(), claims_database)) proc_exit(0);
  const bool is_in_the_way = holds_anyone_up(MyProcPid, locks);
  pfree(status->locks);
  pfree(status);
  if (is_in_the_way) {
    ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("another process waits for a lock"));
  }
}

}  // namespace hellpk::pg::tree

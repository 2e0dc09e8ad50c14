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

// DROP DATABASE, its renaming and its use as a template hold this, and wait for sessions to end.
bool claims_database(const LockInstanceData& lock) {
  LOCKTAG database;
  SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
  return memcmp(&lock.locktag, &database, sizeof database) == 0 &&
         (lock.holdMask & (LOCKBIT_ON(ShareLock) | LOCKBIT_ON(AccessExclusiveLock))) != 0;
}

bool blocks(const LockInstanceData& held, const LockInstanceData& wanted) {
  return held.pid == MyProcPid && memcmp(&held.locktag, &wanted.locktag, sizeof(LOCKTAG)) == 0 &&
         (held.holdMask &
          GetLockTagsMethodTable(&held.locktag)->conflictTab[wanted.waitLockMode]) != 0;
}

}  // namespace

void start_yielding() {
  const TimeoutId timer = RegisterTimeout(USER_TIMEOUT, [] { is_time_to_look = true; });
  enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kLookMilliseconds),
                       kLookMilliseconds);
}

// LockHasWaiters() cannot be asked about a lock that took the fast path, so this reads them all.
// Whoever waits for a tree's own lock wants the very refresh that is under way.
void yield_to_waiters() {
  is_time_to_look = false;
  LockData* status = GetLockStatusData();
  const std::span locks(status->locks, status->nelements);
  bool is_in_the_way = false;
  for (const LockInstanceData& lock : locks) {
    if (claims_database(lock)) proc_exit(0);
    if (lock.waitLockMode == NoLock || is_tree_lock(lock.locktag)) continue;
    for (const LockInstanceData& held : locks) is_in_the_way |= blocks(held, lock);
  }
  pfree(status->locks);
  pfree(status);
  if (is_in_the_way) {
    ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("another process waits for a lock"));
  }
}

}  // namespace hellpk::pg::tree

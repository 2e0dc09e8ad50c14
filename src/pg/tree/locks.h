// The advisory locks of trees and their workers, in a key space that SQL cannot reach.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <miscadmin.h>
#include <storage/lock.h>
}

namespace hellpk::pg::tree {

enum class TreeLock : uint16 {
  kRefresh = 0x4850,  // on a table, until the refresh commits
  kQueue,             // on a table, for the one worker that is about to refresh it
  kSeat,              // on a number, for a worker of any database
};

inline LOCKTAG tag_of(TreeLock lock, uint32 object) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, lock == TreeLock::kSeat ? InvalidOid : MyDatabaseId, 0, object,
                       static_cast<uint16>(lock));
  return tag;
}

inline bool is_tree_lock(const LOCKTAG& tag) {
  return tag.locktag_type == LOCKTAG_ADVISORY &&
         tag.locktag_field4 == static_cast<uint16>(TreeLock::kRefresh);
}

inline void lock_for_refresh(Oid table) {
  const LOCKTAG tag = tag_of(TreeLock::kRefresh, table);
  LockAcquire(&tag, ExclusiveLock, false, false);
}

// For the session. It does not wait.
inline bool try_to_claim(TreeLock lock, uint32 object) {
  const LOCKTAG tag = tag_of(lock, object);
  return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

inline void release_claim(TreeLock lock, uint32 object) {
  const LOCKTAG tag = tag_of(lock, object);
  LockRelease(&tag, ExclusiveLock, true);
}

inline bool is_claimed(TreeLock lock, uint32 object) {
  const LOCKTAG tag = tag_of(lock, object);
  return LockWaiterCount(&tag) > 0;  // which counts holders too
}

}  // namespace hellpk::pg::tree

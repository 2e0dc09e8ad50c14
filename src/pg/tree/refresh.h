// Everything that writes a tree's nodes. Each function takes the tree's lock until the transaction
// ends, and needs the table locked. None checks a privilege.
#pragma once

#include "pg/tree/tree.h"

namespace hellpk::pg::tree {

enum class OnFailedTree { kLeave, kRetry };

// Merges the log into the nodes, or builds them anew if they cannot be trusted. Where there can be
// no tree for now, it empties the log. Returns the state that it leaves.
State refresh(Oid table, OnFailedTree failed);

// Removes the nodes and the log. A failure, if given, keeps the background worker from retrying.
void erase(Oid table, const char* failure);

// Erases the trees whose table or trigger was dropped.
void erase_abandoned_trees();

enum class TreeLock : uint16 { kRefresh = 0x4850, kQueue };

// Advisory locks, in a key space that SQL cannot reach.
bool acquire(TreeLock lock, Oid table, bool for_session, bool may_wait);
void release_from_session(TreeLock lock, Oid table);

}  // namespace hellpk::pg::tree

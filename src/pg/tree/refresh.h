// Everything that writes a tree's header. Each function needs the table locked, and none checks a
// privilege. Those that write take the tree's refresh lock until the transaction ends.
#pragma once

#include "pg/tree/tree.h"

namespace hellpk::pg::tree {

bool lacks_store(Oid table);

// Gives the tree a store if it lacks one, which locks writers out until the transaction ends.
void ensure_store(Oid table, uint64 aggregates_stamp = 0);

enum class Scope {
  kRoutine,  // leaves a failed tree as it is
  kRetry,
  kRebuild,
};

// Merges the log into the nodes, or builds them anew if that is cheaper or they cannot be trusted.
// Where there can be no tree for now, it discards the log. Returns the state that it leaves.
State refresh(Oid table, Scope scope);

// Discards the nodes and the log. A failure, if given, keeps background workers from retrying.
void erase(Oid table, Stage stage, const char* failure = nullptr);

// Whether more refreshes would shrink the store.
bool has_space_to_reclaim(Oid table);

// Whether it is marked so, and nobody is at it. This one needs no lock, and waits for none.
bool awaits_build(TreeId tree);

}  // namespace hellpk::pg::tree

// What the catalogs say about a table's tree. The trigger is the whole definition, so a dump
// carries it.
#pragma once

#include "pg/tree/key_layout.h"
#include "pg/tree/stamp.h"

extern "C" {
#include <utils/reltrigger.h>
}

namespace hellpk::pg::tree {

inline constexpr const char* kTriggerName = "hellpk_tree";

// The trigger that defines a tree over this very table, not over a parent; null if there is none.
const Trigger* find_tree_trigger(Relation table);

// A trigger's aggregates run as the table's owner, yet writing them takes only the TRIGGER
// privilege. ENABLE ALWAYS takes ownership, and replacing a trigger undoes it, so it is the proof.
void require_owners_aggregates(Relation table, const Trigger& trigger);

// Whether the latest snapshot sees such a trigger. Takes no lock on the table, which may be gone.
bool has_tree_trigger(Oid table);

struct TreeId {
  Oid table;
  Oid trigger;
};

// The trigger may be a partition's copy.
TreeId tree_of_trigger(Oid trigger);

// The trees (TreeId*) of the database, whose tables are not locked.
List* all_trees();

// A table as it is now.
struct TableFacts {
  // Locks the partitions. The table must be locked already. The trigger may be InvalidOid.
  static TableFacts of(Relation table, Oid trigger);

  const char* why_unsupported =
      nullptr;  // why it can have no tree; what follows is then incomplete
  Oid index = InvalidOid;
  List* row_holders = NIL;            // OIDs: the table itself, or its leaf partitions
  bool logs_all_changes = true;       // whether every trigger is there and always fires
  bool has_unlogged_changes = false;  // whether this transaction has yet to fire triggers
  bool has_collated_key = false;
  uint64 hashing = 0;  // see hashing_signature()
  Stamp stamp;         // changes whenever rows or their encodings could have changed unlogged
};

}  // namespace hellpk::pg::tree

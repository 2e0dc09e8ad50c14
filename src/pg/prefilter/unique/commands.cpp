// prefilter_add_unique and prefilter_drop_unique.

#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/privileges.h"
#include "pg/prefilter/unique/checker.h"
#include "pg/prefilter/unique/trigger.h"

extern "C" {
#include <access/table.h>
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/partition.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_trigger.h>
#include <miscadmin.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// Writers are stopped once a pass has found fewer new rows than this, or after so many passes.
constexpr int64_t kFewRows = 10'000;
constexpr int kMaxOpenPasses = 8;

IndexEntry lock_own_prefilter(Oid index, LOCKMODE lock, const char* command) {
  PreventCommandIfReadOnly(command);
  PreventCommandIfParallelMode(command);
  const Oid table = table_of(index);
  require_ownership(table);
  require_usage_of_schema(table);
  LockRelationOid(table, lock);
  const auto entry = IndexEntry::read(index);
  if (!entry || entry->table != table || !entry->is_prefilter()) reject_non_prefilter(index);
  return *entry;
}

// Monitoring lists the partitions' indexes, so those are the names that people try first.
int hint_at_root(Oid index) {
  return errhint("It is a part of prefilter \"%s\". Name that instead.",
                 get_rel_name(llast_oid(get_partition_ancestors(index))));
}

void require_whole_partitioned_index(const IndexEntry& index) {
  const char* name = get_rel_name(index.oid);
  if (get_rel_relkind(index.oid) != RELKIND_PARTITIONED_INDEX) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("prefilter \"%s\" is not on a partitioned table", name),
            get_rel_relispartition(index.oid) ? hint_at_root(index.oid)
                                              : errhint("Within one table, use a unique index."));
  }
  if (index.partial) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot make partial prefilter \"%s\" unique", name),
            errhint("NULLs are distinct, so index a generated column that is NULL in other rows."));
  }
  if (!index.valid) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("prefilter \"%s\" is invalid", name),
            errhint("Attach an index of each partition to it."));
  }
}

// The one with the fewest columns.
Oid require_btree(Relation table, const GlobalIndex& index) {
  std::optional<IndexEntry> best;
  for (const Oid oid : Each<Oid>(RelationGetIndexList(table))) {
    const auto entry = IndexEntry::read(oid);
    if (entry && entry->is_btree_for(index.key) && (!best || entry->key_count < best->key_count)) {
      best = entry;
    }
  }
  if (best) return best->oid;
  const char* columns = nullptr;
  for (const AttrNumber column : index.key.span()) {
    const char* name = quote_identifier(get_attname(index.table, column, false));
    columns = columns == nullptr ? name : psprintf("%s, %s", columns, name);
  }
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("table \"%s\" has no valid B-tree that begins with the columns of prefilter \"%s\"",
             RelationGetRelationName(table), get_rel_name(index.oid)),
      errhint("CREATE INDEX ON %s (%s);",
              quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)),
                                         RelationGetRelationName(table)),
              columns));
}

// Of two rows with one key, the later one is checked by a pass that sees both. So each pass needs
// only the rows that the one before did not see.
class Passes {
 public:
  explicit Passes(const GlobalIndex& index) : index_(index) {}

  // Locks the partitions for good, and returns how many rows were new.
  int64_t run(LOCKMODE lock) {
    for (const Oid table : Each<Oid>(find_all_inheritors(index_.table, lock, nullptr))) {
      require_ownership(table);
    }
    Snapshot now = RegisterSnapshot(GetLatestSnapshot());
    Checker checker(index_, now);
    int64_t rows = 0;
    for (const Oid leaf : Each<Oid>(checker.leaves())) {
      require_checkable(Partition::of(leaf, index_), index_);
    }
    for (const Oid leaf : Each<Oid>(checker.leaves())) {
      rows += checker.add_partition(leaf, list_member_oid(leaves_, leaf) ? checked_ : nullptr);
    }
    checker.finish();
    UnregisterSnapshot(checked_);
    checked_ = now;
    leaves_ = checker.leaves();
    return rows;
  }

  void end() { UnregisterSnapshot(checked_); }

 private:
  GlobalIndex index_;
  Snapshot checked_ = nullptr;
  List* leaves_ = NIL;
};

}  // namespace

// The trigger's lock lasts until the commit, so the trigger comes last.
HELLPK_FUNCTION(prefilter_add_unique) {
  const IndexEntry entry =
      lock_own_prefilter(PG_GETARG_OID(0), ShareUpdateExclusiveLock, "prefilter_add_unique()");
  require_whole_partitioned_index(entry);
  const GlobalIndex index = GlobalIndex::of(entry);
  Relation table = table_open(index.table, NoLock);
  const Oid btree = require_btree(table, index);

  CommandCounterIncrement();
  Passes passes(index);
  for (int pass = 1; passes.run(AccessShareLock) >= kFewRows && pass < kMaxOpenPasses;) ++pass;
  LockRelationOid(index.table, ShareRowExclusiveLock);
  passes.run(ShareRowExclusiveLock);
  passes.end();
  create_unique_trigger(table, index, btree);
  table_close(table, NoLock);
  CommandCounterIncrement();
  PG_RETURN_VOID();
}

HELLPK_FUNCTION(prefilter_drop_unique) {
  const IndexEntry entry =
      lock_own_prefilter(PG_GETARG_OID(0), AccessExclusiveLock, "prefilter_drop_unique()");
  Relation table = table_open(entry.table, NoLock);
  const Trigger* trigger = find_unique_trigger(table, entry.oid);
  table_close(table, NoLock);
  if (trigger == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("prefilter \"%s\" is not unique", get_rel_name(entry.oid)),
            get_rel_relispartition(entry.oid) ? hint_at_root(entry.oid) : 0);
  }
  const ObjectAddress address{TriggerRelationId, trigger->tgoid, 0};
  performDeletion(&address, DROP_RESTRICT, 0);
  CommandCounterIncrement();
  PG_RETURN_VOID();
}

}  // namespace hellpk::pg::prefilter

// The event trigger for statements that drop an index. The server's own messages name only a
// trigger, and advise CASCADE, which would end the uniqueness of a key without saying so.
#include "pg/base/callback.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/prefilter/unique/trigger.h"

extern "C" {
#include <access/relation.h>
#include <access/table.h>
#include <catalog/index.h>
#include <catalog/namespace.h>
#include <catalog/partition.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_inherits.h>
#include <commands/event_trigger.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// What a statement is about to do.
struct Change {
  const char* verb;
  const char* object;
  const char* name;
  DropBehavior behavior;
};

using Drops = Callback<bool(Relation table, Oid index)>;

void refuse_or_warn(const Change& change, const char* prefilter) {
  if (change.behavior == DROP_RESTRICT) {
    ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
            errmsg("cannot %s %s \"%s\" because the unique key of prefilter \"%s\" needs it",
                   change.verb, change.object, change.name, prefilter),
            errhint("Call prefilter_drop_unique() first. To keep the key unique, call "
                    "prefilter_add_unique() again in the same transaction."));
  }
  ereport(WARNING,
          errmsg("dropping %s \"%s\" ends the unique key of prefilter \"%s\"", change.object,
                 change.name, prefilter),
          errhint("To enforce it again, create both indexes and call prefilter_add_unique()."));
}

// Looks at each unique key of the table, and of the partitioned tables below it.
void judge(const Change& change, Oid named, Drops drops) {
  // The server will refuse any other role anyway.
  if (get_rel_relkind(named) != RELKIND_PARTITIONED_TABLE || !owns_relation(named, GetUserId()))
    return;
  for (const Oid oid : Each<Oid>(find_all_inheritors(named, NoLock, nullptr))) {
    if (get_rel_relkind(oid) != RELKIND_PARTITIONED_TABLE) continue;
    Relation table = try_table_open(oid, AccessShareLock);
    if (table == nullptr) continue;
    for (List* indexes : Each<List*>(indexes_of_unique_keys(table))) {
      bool is_lost = false;
      for (const Oid index : Each<Oid>(indexes)) is_lost = is_lost || drops(table, index);
      if (is_lost) refuse_or_warn(change, get_rel_name(linitial_oid(indexes)));
    }
    // Kept, this lock could deadlock with the one that the statement takes.
    table_close(table, AccessShareLock);
  }
}

bool is_part_of(Oid index, Oid whole) {
  return index == whole || list_member_oid(get_partition_ancestors(index), whole);
}

// `or_generates` counts the columns from which those of the index are generated.
bool uses_column(Relation table, Oid index_oid, const char* name, bool or_generates) {
  Relation index = try_relation_open(index_oid, AccessShareLock);
  if (index == nullptr) return false;
  Bitmapset* used = nullptr;
  if (index->rd_index != nullptr) {
    pull_varattnos(reinterpret_cast<Node*>(RelationGetIndexExpressions(index)), 1, &used);
    for (int at = 0; at < index->rd_index->indnatts; ++at) {
      used = bms_add_member(
          used, index->rd_index->indkey.values[at] - FirstLowInvalidHeapAttributeNumber);
    }
  }
  relation_close(index, AccessShareLock);
  const auto is_used = [&](int column) {
    return column > 0 && bms_is_member(column - FirstLowInvalidHeapAttributeNumber, used);
  };
  for (int column = 1; or_generates && column <= RelationGetNumberOfAttributes(table); ++column) {
    if (is_used(column) && TupleDescAttr(RelationGetDescr(table), column - 1)->attgenerated != '\0')
      pull_varattnos(build_column_default(table, column), 1, &used);
  }
  return is_used(get_attnum(RelationGetRelid(table), name));
}

void judge_drop(const DropStmt& drop) {
  for (List* name : Each<List*>(drop.removeType == OBJECT_INDEX ? drop.objects : NIL)) {
    const RangeVar* index = makeRangeVarFromNameList(name);
    const Oid dropped = RangeVarGetRelid(index, NoLock, true);
    judge({"drop", "index", index->relname, drop.behavior}, IndexGetRelation(dropped, true),
          [&](Relation, Oid needed) { return is_part_of(needed, dropped); });
  }
}

void judge_alter(const AlterTableStmt& alter) {
  const Oid named = RangeVarGetRelid(alter.relation, NoLock, true);
  for (const AlterTableCmd* command : Each<AlterTableCmd*>(alter.cmds)) {
    const char* name = command->name;
    const auto has_column = [&](Relation table, Oid index) {
      return uses_column(table, index, name, command->subtype == AT_DropColumn);
    };
    if (command->subtype == AT_DropColumn) {
      judge({"drop", "column", name, command->behavior}, named, has_column);
    } else if (rebuilds_indexes_of_column(command->subtype)) {
      judge({"alter", "column", name, DROP_RESTRICT}, named, has_column);
    } else if (command->subtype == AT_DropConstraint) {
      judge({"drop", "constraint", name, command->behavior}, named, [&](Relation, Oid index) {
        return is_part_of(index,
                          get_constraint_index(get_relation_constraint_oid(named, name, true)));
      });
    }
  }
}

}  // namespace

HELLPK_FUNCTION(prefilter_guard) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("function must be fired by an event trigger"));
  }
  Node* statement = reinterpret_cast<EventTriggerData*>(fcinfo->context)->parsetree;
  if (IsA(statement, DropStmt)) judge_drop(*castNode(DropStmt, statement));
  if (IsA(statement, AlterTableStmt)) judge_alter(*castNode(AlterTableStmt, statement));
  PG_RETURN_VOID();
}

}  // namespace hellpk::pg::prefilter

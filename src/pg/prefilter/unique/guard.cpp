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
#include <catalog/pg_constraint.h>
#include <commands/event_trigger.h>
#include <optimizer/optimizer.h>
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

// Refuses the change, or warns of it, for each unique key that would lose an index.
void judge(const Change& change, Oid table_oid, Callback<bool(Oid index)> drops) {
  // The server will refuse any other role anyway.
  if (get_rel_relkind(table_oid) != RELKIND_PARTITIONED_TABLE ||
      !owns_relation(table_oid, GetUserId()))
    return;
  Relation table = try_table_open(table_oid, AccessShareLock);
  if (table == nullptr) return;
  for (List* indexes : Each<List*>(indexes_of_unique_keys(table))) {
    bool is_lost = false;
    for (const Oid index : Each<Oid>(indexes)) is_lost = is_lost || drops(index);
    if (!is_lost) continue;
    const char* prefilter = get_rel_name(linitial_oid(indexes));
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
  // Kept, this lock could deadlock with the one that the statement takes.
  table_close(table, AccessShareLock);
}

bool uses_column(Oid index_oid, AttrNumber column) {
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
  return column > 0 && bms_is_member(column - FirstLowInvalidHeapAttributeNumber, used);
}

void judge_drop(const DropStmt& drop) {
  for (List* name : Each<List*>(drop.removeType == OBJECT_INDEX ? drop.objects : NIL)) {
    const RangeVar* index = makeRangeVarFromNameList(name);
    const Oid dropped = RangeVarGetRelid(index, NoLock, true);
    judge({"drop", "index", index->relname, drop.behavior}, IndexGetRelation(dropped, true),
          [&](Oid needed) { return needed == dropped; });
  }
}

void judge_alter(const AlterTableStmt& alter) {
  const Oid table = RangeVarGetRelid(alter.relation, NoLock, true);
  for (const AlterTableCmd* command : Each<AlterTableCmd*>(alter.cmds)) {
    const auto has_column = [&](Oid index) {
      return uses_column(index, get_attnum(table, command->name));
    };
    if (command->subtype == AT_DropColumn) {
      judge({"drop", "column", command->name, command->behavior}, table, has_column);
    } else if (rebuilds_indexes_of_column(command->subtype)) {
      judge({"alter", "column", command->name, DROP_RESTRICT}, table, has_column);
    } else if (command->subtype == AT_DropConstraint) {
      judge({"drop", "constraint", command->name, command->behavior}, table, [&](Oid index) {
        return index ==
               get_constraint_index(get_relation_constraint_oid(table, command->name, true));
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

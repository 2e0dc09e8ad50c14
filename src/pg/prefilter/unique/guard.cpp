// The event trigger for DROP INDEX. The server's own messages name only a trigger, and advise
// CASCADE, which would end the uniqueness of a key without saying so.
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/prefilter/unique/trigger.h"

extern "C" {
#include <access/table.h>
#include <catalog/index.h>
#include <catalog/namespace.h>
#include <commands/event_trigger.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// InvalidOid if no unique key needs the index, or if the server will refuse the role anyway.
Oid unique_prefilter_that_needs(Oid index) {
  if (get_rel_relkind(index) != RELKIND_PARTITIONED_INDEX || !owns_relation(index, GetUserId()))
    return InvalidOid;
  Relation table = try_table_open(IndexGetRelation(index, true), AccessShareLock);
  if (table == nullptr) return InvalidOid;
  const Oid prefilter = prefilter_whose_trigger_names(table, index);
  // Kept, this lock could deadlock with the one that DROP INDEX takes.
  table_close(table, AccessShareLock);
  return prefilter;
}

}  // namespace

HELLPK_FUNCTION(prefilter_guard) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("function must be fired by an event trigger"));
  }
  Node* statement = reinterpret_cast<EventTriggerData*>(fcinfo->context)->parsetree;
  if (!IsA(statement, DropStmt)) PG_RETURN_VOID();
  const DropStmt* drop = castNode(DropStmt, statement);
  if (drop->removeType != OBJECT_INDEX) PG_RETURN_VOID();
  for (List* name : Each<List*>(drop->objects)) {
    const RangeVar* index = makeRangeVarFromNameList(name);
    const Oid prefilter = unique_prefilter_that_needs(RangeVarGetRelid(index, NoLock, true));
    const char* prefilter_name = get_rel_name(prefilter);
    if (prefilter_name == nullptr) continue;
    if (drop->behavior == DROP_RESTRICT) {
      ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
              errmsg("cannot drop index \"%s\" because the unique key of prefilter \"%s\" needs it",
                     index->relname, prefilter_name),
              errhint("Call prefilter_drop_unique() first. The key is then no longer unique."));
    }
    ereport(WARNING,
            errmsg("dropping index \"%s\" ends the unique key of prefilter \"%s\"", index->relname,
                   prefilter_name),
            errhint("To enforce it again, create both indexes and call prefilter_add_unique()."));
  }
  PG_RETURN_VOID();
}

}  // namespace hellpk::pg::prefilter

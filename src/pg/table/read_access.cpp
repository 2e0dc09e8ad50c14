#include "pg/table/read_access.h"

#include "pg/base/catalog.h"
#include "pg/base/list.h"
#include "pg/base/privileges.h"

extern "C" {
#include <access/relation.h>
#include <access/xact.h>
#include <catalog/pg_inherits.h>
#include <miscadmin.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace hellpk::pg {
namespace {

List* relations_in_view(Relation view) {
  List* relations = NIL;
  List* functions = NIL;
  bool has_row_security = false;
  extract_query_dependencies(reinterpret_cast<Node*>(get_view_query(view)), &relations, &functions,
                             &has_row_security);
  return relations;
}

// Locks all that a scan of the relation reads. Returns whether the rows that the active snapshot
// should find there are still there. A partition that is newer than the snapshot has lost none.
bool lock_and_compare(Oid oid, bool may_be_new) {
  check_stack_depth();
  Relation relation = relation_open(oid, AccessShareLock);
  const Oid file = relation->rd_rel->relfilenode;
  const List* sources =
      relation->rd_rel->relkind == RELKIND_VIEW ? relations_in_view(relation) : NIL;
  relation_close(relation, NoLock);

  bool is_known = false;
  bool had_children = false;
  bool is_intact = true;
  const auto compare_file = [&](HeapTuple tuple) {
    const auto* then = fields_of<Form_pg_class>(tuple);
    is_known = true;
    had_children |= then->relhassubclass;
    is_intact &= then->relfilenode == file;
  };
  scan_catalog(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, oid, compare_file,
               GetActiveSnapshot());

  const List* children = find_inheritance_children(oid, AccessShareLock);
  const auto find_child = [&](HeapTuple tuple) {
    const auto* then = fields_of<Form_pg_inherits>(tuple);
    is_intact &= then->inhdetachpending || list_member_oid(children, then->inhrelid);
  };
  if (had_children) {
    scan_catalog(InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent, oid,
                 find_child, GetActiveSnapshot());
  }

  for (const Oid child : Each<Oid>(children)) {
    is_intact &= lock_and_compare(child, true);
  }
  for (const Oid source : Each<Oid>(sources)) {
    // Before 16 a view's query names the view itself.
    if (source != oid) is_intact &= lock_and_compare(source, false);
  }
  return is_intact && (is_known || may_be_new);
}

}  // namespace

void lock_for_reading(Oid table) {
  require_read_of_all_rows(table);
  relation_close(relation_open(table, AccessShareLock), NoLock);
  // Row security may have been enabled while we waited.
  require_read_of_all_rows(table);
}

void read_table(Oid table, Callback<void()> body) {
  lock_for_reading(table);
  if (lock_and_compare(table, false)) return body();
  if (IsolationUsesXactSnapshot()) {
    ereport(
        ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
        errmsg("table \"%s\" was replaced after this transaction's snapshot", get_rel_name(table)),
        errdetail("It was created, truncated or rewritten, or lost a partition, so the "
                  "snapshot could miss rows."),
        errhint("Try again in a new transaction."));
  }
  PushActiveSnapshot(GetTransactionSnapshot());
  body();
  PopActiveSnapshot();
}

}  // namespace hellpk::pg

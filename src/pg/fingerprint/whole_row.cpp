// Plans range_fingerprint(t) as range_fingerprint(t.a, t.b, ...). The answer is the same, and the
// executor need not pack each row into one value, which takes longer than hashing it.
//
// The hook runs once a table is known and before its output columns are chosen. It serves a
// connection's first query too: reading the aggregate's initial state has loaded the library.
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/encoding/row_encoder.h"
#include "pg/module.h"

extern "C" {
#include <access/relation.h>
#include <nodes/makefuncs.h>
#include <optimizer/plancat.h>
#include <utils/rel.h>
}

namespace hellpk::pg {
namespace {

get_relation_info_hook_type next_hook = nullptr;

struct ScannedTable {
  Oid oid;
  int range_table_index;
};

bool fingerprints_whole_rows(const Aggref& call, const ScannedTable& table) {
  if (list_length(call.args) != 1 || call.aggdistinct != NIL || call.aggorder != NIL) return false;
  const auto* row = reinterpret_cast<Var*>(linitial_node(TargetEntry, call.args)->expr);
  return IsA(row, Var) && row->varattno == InvalidAttrNumber && row->varlevelsup == 0 &&
         row->varno == table.range_table_index && call.aggfnoid == own_objects().range_fingerprint;
}

void list_columns(Aggref& call, const ScannedTable& table) {
  Relation relation = relation_open(table.oid, NoLock);
  const auto fields = RowEncoder::for_columns(RelationGetDescr(relation))->fields;
  // The aggregate takes a lone composite argument for the row, so one column cannot be listed.
  if (fields.size() > 1 && fields.size() < FUNC_MAX_ARGS) {
    call.args = call.aggargtypes = NIL;
    for (const Field& field : fields) {
      const auto* column = TupleDescAttr(RelationGetDescr(relation), field.position);
      Var* value = makeVar(table.range_table_index, column->attnum, column->atttypid,
                           column->atttypmod, column->attcollation, 0);
      call.args = lappend(call.args,
                          makeTargetEntry(&value->xpr, list_length(call.args) + 1, nullptr, false));
      call.aggargtypes = lappend_oid(call.aggargtypes, column->atttypid);
    }
  }
  relation_close(relation, NoLock);
}

bool rewrite_calls(Node* node, void* table) {
  if (node == nullptr) return false;
  if (!IsA(node, Aggref)) return walk_expression(node, rewrite_calls, table);
  if (fingerprints_whole_rows(*castNode(Aggref, node), *static_cast<ScannedTable*>(table))) {
    list_columns(*castNode(Aggref, node), *static_cast<ScannedTable*>(table));
  }
  return false;
}

// An outer join makes the whole row null, which encodes unlike a row of null columns. So the
// rewrite would change the answer.
bool has_outer_join(const Query& query) {
  for (RangeTblEntry* entry : Each<RangeTblEntry*>(query.rtable)) {
    if (entry->rtekind == RTE_JOIN && entry->jointype != JOIN_INNER) return true;
  }
  return false;
}

void on_relation_info(PlannerInfo* root, Oid oid, bool is_parent, RelOptInfo* relation) {
  if (next_hook != nullptr) next_hook(root, oid, is_parent, relation);
  if (!root->parse->hasAggs || relation->reloptkind != RELOPT_BASEREL) return;
  if (has_outer_join(*root->parse)) return;
  ScannedTable table{oid, static_cast<int>(relation->relid)};
  rewrite_calls(reinterpret_cast<Node*>(root->processed_tlist), &table);
  rewrite_calls(root->parse->havingQual, &table);
}

}  // namespace

void install_whole_row_rewrite() {
  next_hook = get_relation_info_hook;
  get_relation_info_hook = on_relation_info;
}

}  // namespace hellpk::pg

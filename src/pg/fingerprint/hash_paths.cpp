// Offers Fingerprint Rows to a query whose only aggregate is range_fingerprint() of plain columns.
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/fingerprint/hash_node.h"
#include "pg/module.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <optimizer/pathnode.h>
#include <optimizer/plancat.h>
#include <optimizer/planner.h>
#include <optimizer/prep.h>
#include <optimizer/tlist.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {
namespace {

create_upper_paths_hook_type next_hook = nullptr;

// With fewer rows, the second node costs more than it saves.
constexpr double kFewestRows = 200;

// In operators. The aggregate's own function is declared at 5.
constexpr double kCostOfRow = 2;

bool takes_plain_columns(const Aggref& call) {
  if (call.aggfilter != nullptr || call.aggdistinct != NIL || call.aggorder != NIL) return false;
  for (TargetEntry* argument : Each<TargetEntry*>(call.args)) {
    if (!IsA(argument->expr, Var) || castNode(Var, argument->expr)->varattno <= 0) return false;
  }
  // A lone composite argument stands for its fields.
  return list_length(call.args) > 1 || !type_is_rowtype(linitial_oid(call.aggargtypes));
}

// The one call that the query's results and HAVING clause depend on, if the node can serve it.
Aggref* sole_fingerprint_call(const RelOptInfo* output, const GroupPathExtraData& grouping) {
  const List* inputs = pull_var_clause(
      reinterpret_cast<Node*>(list_make2(output->reltarget->exprs, grouping.havingQual)),
      PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_WINDOWFUNCS | PVC_INCLUDE_PLACEHOLDERS);
  if (inputs == NIL || !IsA(linitial(inputs), Aggref)) return nullptr;
  auto* call = linitial_node(Aggref, inputs);
  // Other aggregates are told apart without reading a catalog.
  if (call->aggtype < FirstNormalObjectId) return nullptr;
  if (call->aggfnoid != own_objects().range_fingerprint) return nullptr;
  for (Node* input : Each<Node*>(inputs)) {
    if (!equal(input, call)) return nullptr;
  }
  return takes_plain_columns(*call) ? call : nullptr;
}

int position_in(const List* columns, const Var* wanted) {
  for (TargetEntry* entry : Each<TargetEntry*>(columns)) {
    const auto* column = reinterpret_cast<const Var*>(entry->expr);
    if (IsA(column, Var) && column->varno == wanted->varno &&
        column->varattno == wanted->varattno) {
      return entry->resno - 1;
    }
  }
  elog(ERROR, "column %d is missing from the rows to fingerprint", wanted->varattno);
}

Plan* make_plan(PlannerInfo* root, RelOptInfo*, CustomPath*, List* targets, List*, List* children) {
  auto* child = static_cast<Plan*>(linitial(children));
  // A scan that returns the table's columns as they are stored need not copy them.
  if (IsA(child, SeqScan)) {
    const auto table = static_cast<int>(reinterpret_cast<Scan*>(child)->scanrelid);
    if (List* stored = build_physical_tlist(root, find_base_rel(root, table))) {
      child->targetlist = stored;
    }
  }

  CustomScan* scan = makeNode(CustomScan);
  scan->scan.plan.targetlist = targets;
  scan->custom_plans = children;
  scan->custom_scan_tlist = static_cast<List*>(copyObjectImpl(targets));
  scan->methods = &kHashNodeMethods;
  const Aggref* call = castNode(Aggref, linitial_node(TargetEntry, targets)->expr);
  for (TargetEntry* argument : Each<TargetEntry*>(call->args)) {
    const int position = position_in(child->targetlist, castNode(Var, argument->expr));
    scan->custom_private = lappend_int(scan->custom_private, position);
  }
  return &scan->scan.plan;
}

const CustomPathMethods kPathMethods{kHashNodeName, make_plan, nullptr};

Path* hash_path(RelOptInfo* output, Path* rows, const Aggref* call) {
  auto* partial_call = static_cast<Aggref*>(copyObjectImpl(call));
  mark_partial_aggref(partial_call, AGGSPLIT_INITIAL_SERIAL);

  CustomPath* node = makeNode(CustomPath);
  Path& path = node->path;
  path = *rows;  // for its workers and costs
  path.type = T_CustomPath;
  path.pathtype = T_CustomScan;
  path.parent = output;
  path.pathtarget = create_empty_pathtarget();
  add_column_to_pathtarget(path.pathtarget, &partial_call->xpr, 0);
  path.pathtarget->width = get_typlen(call->aggtype);
  path.parallel_aware = false;
  path.pathkeys = NIL;
  path.rows = 1;
  path.total_cost += rows->rows * kCostOfRow * cpu_operator_cost;
  path.startup_cost = path.total_cost;
  node->custom_paths = list_make1(rows);
  node->methods = &kPathMethods;
  return &path;
}

void add_hash_paths(PlannerInfo* root, const RelOptInfo* input, RelOptInfo* output,
                    const GroupPathExtraData& grouping) {
  const Aggref* call = sole_fingerprint_call(output, grouping);
  if (call == nullptr) return;
  AggClauseCosts costs{};
  get_agg_clause_costs(root, AGGSPLIT_FINAL_DESERIAL, &costs);
  const auto finalize = [&](Path* parts) {
    add_path(output, &create_agg_path(root, output, parts, output->reltarget, AGG_PLAIN,
                                      AGGSPLIT_FINAL_DESERIAL, NIL,
                                      reinterpret_cast<List*>(grouping.havingQual), &costs, 1)
                          ->path);
  };

  finalize(hash_path(output, input->cheapest_total_path, call));
  if (output->consider_parallel && input->partial_pathlist != NIL) {
    Path* part = hash_path(output, static_cast<Path*>(linitial(input->partial_pathlist)), call);
    double parts = part->parallel_workers;
    finalize(&create_gather_path(root, output, part, part->pathtarget, nullptr, &parts)->path);
  }
}

void on_upper_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                    RelOptInfo* output, void* extra) {
  if (next_hook != nullptr) next_hook(root, stage, input, output, extra);
  if (stage != UPPERREL_GROUP_AGG || input->reloptkind != RELOPT_BASEREL) return;
  if (root->parse->groupClause != NIL || root->parse->groupingSets != NIL) return;
  if (input->rtekind != RTE_RELATION || input->rows < kFewestRows) return;
  const auto& grouping = *static_cast<GroupPathExtraData*>(extra);
  if ((grouping.flags & GROUPING_CAN_PARTIAL_AGG) != 0) {
    add_hash_paths(root, input, output, grouping);
  }
}

}  // namespace

void install_hash_paths() {
  next_hook = create_upper_paths_hook;
  create_upper_paths_hook = on_upper_paths;
}

}  // namespace hellpk::pg

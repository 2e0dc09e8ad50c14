// Puts gates in front of the paths that the planner made for a table, unless parent_plan.cpp has
// taken the table over.

#include <algorithm>

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/module.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/lookup/gate.h"
#include "pg/prefilter/lookup/gate_match.h"
#include "pg/prefilter/lookup/key_spread.h"
#include "pg/prefilter/lookup/lookup_key.h"
#include "pg/prefilter/lookup/parent_plan.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <optimizer/paramassign.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
}

namespace hellpk::pg::prefilter {
namespace {

set_rel_pathlist_hook_type next_pathlist_hook;

bool collect_functions(Node* node, void* functions) {
  if (node == nullptr) return false;
  if (IsA(node, RestrictInfo)) {
    return collect_functions(reinterpret_cast<Node*>(castNode(RestrictInfo, node)->clause),
                             functions);
  }
  const auto add = [](Oid function, void* list) {
    *static_cast<List**>(list) = list_append_unique_oid(*static_cast<List**>(list), function);
    return false;
  };
  if (IsA(node, CoerceToDomain)) add(InvalidOid, functions);
  check_functions_in_node(node, add, functions);
  return walk_expression(node, collect_functions, functions);
}

// See kGateFunctions.
void collect_scan_functions(const Path* path, List*& functions) {
  if (IsA(path, AppendPath)) {
    for (Path* scan : Each<Path*>(reinterpret_cast<const AppendPath*>(path)->subpaths)) {
      collect_scan_functions(scan, functions);
    }
    return;
  }
  List* join_conditions = path->param_info == nullptr ? NIL : path->param_info->ppi_clauses;
  for (List* list : {path->parent->baserestrictinfo, join_conditions, path->pathtarget->exprs}) {
    collect_functions(reinterpret_cast<Node*>(list), static_cast<void*>(&functions));
  }
}

bool scans_hypothetical_index(Path* path) {
  if (IsA(path, IndexPath)) return castNode(IndexPath, path)->indexinfo->hypothetical;
  for (Path* scan :
       Each<Path*>(IsA(path, AppendPath) ? castNode(AppendPath, path)->subpaths : NIL)) {
    if (scans_hypothetical_index(scan)) return true;
  }
  return false;
}

// A gate path's custom_private is the key's columns, followed by the plan's up to kGateArrayQuals.
Plan* plan_gate(PlannerInfo* root, RelOptInfo*, CustomPath* path, List* target_list, List*,
                List* plans) {
  CustomScan* gate = makeNode(CustomScan);
  gate->methods = &kGateMethods;
  gate->scan.plan.targetlist = target_list;
  gate->custom_scan_tlist = static_cast<List*>(copyObjectImpl(target_list));
  gate->custom_plans = plans;
  gate->custom_exprs = static_cast<List*>(linitial(path->custom_private));
  gate->custom_private = list_copy_tail(path->custom_private, 1);

  List* functions = NIL;
  collect_scan_functions(static_cast<Path*>(linitial(path->custom_paths)), functions);
  gate->custom_private = lappend(gate->custom_private, functions);
  const bool has_array =
      LookupKey::has_array(static_cast<List*>(list_nth(gate->custom_private, kGateKey)));
  gate->custom_private =
      lappend(gate->custom_private, makeInteger(has_array ? assign_special_exec_param(root) : -1));
  // A cursor that can go backwards drops the gate as it starts. The server's test looks for each
  // index in pg_class, where a hypothetical one is not.
  if (!scans_hypothetical_index(static_cast<Path*>(linitial(path->custom_paths))) &&
      ExecSupportsBackwardScan(static_cast<Plan*>(linitial(plans)))) {
    gate->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
  }
  return &gate->scan.plan;
}

constexpr CustomPathMethods kPathMethods{kGateName, plan_gate, nullptr};

struct Members {
  List* indexes = NIL;
  List* array_quals = NIL;

  void add(const std::optional<Match>& match) {
    indexes = lappend_oid(indexes, match ? match->prefilter->indexoid : InvalidOid);
    array_quals = lappend_int(array_quals, match ? match->array_qual : -1);
  }
};

Path* make_gate(Path* gated, const Match& match, const Members& members) {
  CustomPath* gate = makeNode(CustomPath);
  gate->path = *gated;
  NodeSetTag(gate, T_CustomPath);
  gate->path.pathtype = T_CustomScan;
  gate->methods = &kPathMethods;
  gate->custom_paths = list_make1(gated);
  gate->custom_private = list_make4(match.key.values(), LookupKey::describe(match.key),
                                    members.indexes, members.array_quals);
  return &gate->path;
}

// The planner would replace any part of the key that equals such a column of the gate's output by a
// reference to that column, which has no value yet when the key is computed.
bool outputs_foreign_expression(PlannerInfo* root, const Path* scan) {
  for (Node* output : Each<Node*>(scan->pathtarget->exprs)) {
    if (!IsA(output, Const) &&
        !bms_is_member(static_cast<int>(scan->parent->relid), pull_varnos(root, output))) {
      return true;
    }
  }
  return false;
}

// The planner cannot know how many keys are absent, so this gate costs what its scan does.
Path* gate_scan(PlannerInfo* root, Path* scan) {
  const auto match = find_match(root, scan);
  if (!match || outputs_foreign_expression(root, scan)) return scan;
  Members members;
  members.add(match);
  return make_gate(scan, *match, members);
}

// Returns whether any scan got a gate.
bool gate_each(PlannerInfo* root, List*& scans) {
  bool any = false;
  scans = list_copy(scans);
  ListCell* cell;
  foreach (cell, scans) {
    Path* gated = gate_scan(root, static_cast<Path*>(lfirst(cell)));
    any |= gated != lfirst(cell);
    lfirst(cell) = gated;
  }
  return any;
}

// Foreign scans may be asynchronous, which only Append knows how to run.
bool is_local_table(const Path* scan) {
  return scan->parent->rtekind == RTE_RELATION && scan->parent->fdwroutine == nullptr;
}

// One gate over all of an Append's scans, or null if they do not suit one.
Path* gate_all(PlannerInfo* root, AppendPath* append) {
  const int count = list_length(append->subpaths);
  if (count < 2 || append->path.pathkeys != NIL || append->path.parallel_aware) return nullptr;
  std::optional<Match> first;
  ListCell* cell;
  for (Path* scan : Each<Path*>(append->subpaths)) {
    if (!is_local_table(scan)) return nullptr;
    if (!first) first = find_match(root, scan);
  }
  if (!first) return nullptr;

  const auto matches = make_array<std::optional<Match>>(count);
  foreach (cell, append->subpaths) {
    matches[foreach_current_index(cell)] =
        find_match(root, static_cast<Path*>(lfirst(cell)), &*first);
  }
  const auto rates = make_array<double>(count);
  // The share of the scans' work that finds rows.
  const double needed = estimate_key_spread(root, append, *first, matches, rates);
  Members members;
  Cost saving = 0;
  double phantom_rows = 0;
  foreach (cell, append->subpaths) {
    auto* scan = static_cast<Path*>(lfirst(cell));
    const auto& match = matches[foreach_current_index(cell)];
    members.add(match);
    if (!match || (match->key.has_array() && match->array_qual < 0)) continue;
    const double refusals = (1 - needed) * (1 - rates[foreach_current_index(cell)]);
    const Cost refused = scan->total_cost * refusals;
    // A scan that runs only now and then finds neither its state nor its index in the CPU's cache.
    constexpr double kOperatorsPerColdScan = 100;
    const Cost added = cpu_operator_cost * (1 + kOperatorsPerColdScan * (1 - refusals));
    saving += std::max(0.0, refused - added);
    if (!match->key.has_array() && scan->rows <= 1 && refusals > 0)
      phantom_rows += scan->rows * (1 - needed);
  }

  AppendPath* inner = copy_of(append);
  Path* gate = make_gate(&inner->path, *first, members);
  gate->total_cost -= saving;
  gate->startup_cost = std::min(gate->startup_cost, gate->total_cost);
  // The planner rounds each scan up to one row. A nested loop would be charged for all of those,
  // and would seem to have no room to memoize them.
  if (gate->param_info != nullptr) gate->rows = clamp_row_est(gate->rows - phantom_rows);
  // The row identity columns of an UPDATE's parent table mean something only on an Append.
  if (bms_is_member(static_cast<int>(append->path.parent->relid), root->all_result_relids)) {
    gate->pathtarget = static_cast<Path*>(linitial(append->subpaths))->pathtarget;
  }
  return gate;
}

// Returns whether it made any gate.
bool gate_append(PlannerInfo* root, AppendPath* append) {
  Path* gate = gate_all(root, append);
  if (gate == nullptr) return gate_each(root, append->subpaths);
  // The plan will not show an Append that has one child.
  append->subpaths = list_make1(gate);
  append->first_partial_path = 1;
  append->path.rows = gate->rows;
  append->path.startup_cost = gate->startup_cost;
  append->path.total_cost = gate->total_cost;
  return true;
}

// When a partitioned table is all that a query reads, the planner discards its paths and makes new
// ones from the partitions'. It leaves alone a table that is marked as unpartitioned, but then
// plans no pruning for it. So where there is pruning to lose, each partition gets its own gate.
void keep_gates(PlannerInfo* root, RelOptInfo* table, List* scans) {
  if (bms_membership(root->all_baserels) != BMS_SINGLETON) return;
  if (!prunes_when_run(root, table, scans)) {
    table->nparts = 0;
    return;
  }
  for (Path* scan : Each<Path*>(scans)) gate_each(root, scan->parent->pathlist);
}

// A scan of each of the table's partitions.
List* partition_scans(const RelOptInfo* table) {
  List* scans = NIL;
  for (int at = -1; (at = bms_next_member(table->live_parts, at)) >= 0;) {
    RelOptInfo* part = table->part_rels[at];
    if (IS_DUMMY_REL(part)) continue;
    scans = IS_PARTITIONED_REL(part) ? list_concat(scans, partition_scans(part))
                                     : lappend(scans, part->cheapest_total_path);
  }
  return scans;
}

int by_total_cost(const ListCell* left, const ListCell* right) {
  return compare_path_costs(static_cast<Path*>(lfirst(left)), static_cast<Path*>(lfirst(right)),
                            TOTAL_COST);
}

// Partitions are gated from their topmost parent, so that their own paths stay ones the planner
// knows how to rework.
void add_gates(PlannerInfo* root, RelOptInfo* table, Index number, RangeTblEntry* entry) {
  if (next_pathlist_hook != nullptr) next_pathlist_hook(root, table, number, entry);
  if (table->reloptkind != RELOPT_BASEREL || add_parent_path(root, table)) return;
  if (wants_reasons()) report_ungated(root, table);
  if (!enabled) return;

  bool gated_children = false;
  ListCell* cell;
  foreach (cell, table->pathlist) {
    auto* path = static_cast<Path*>(lfirst(cell));
    if (IsA(path, AppendPath)) {
      gated_children |= gate_append(root, reinterpret_cast<AppendPath*>(path));
    } else if (IsA(path, MergeAppendPath)) {
      gated_children |= gate_each(root, reinterpret_cast<MergeAppendPath*>(path)->subpaths);
    } else {
      lfirst(cell) = gate_scan(root, path);
    }
  }
  if (!gated_children) return;
  list_sort(table->pathlist, by_total_cost);
  if (IS_PARTITIONED_REL(table)) keep_gates(root, table, partition_scans(table));
}

}  // namespace

// The library may be loaded only as the planner opens the first prefilter, too late for
// planner_hook.
void install_gate_paths() {
  next_pathlist_hook = set_rel_pathlist_hook;
  set_rel_pathlist_hook = add_gates;
}

}  // namespace hellpk::pg::prefilter

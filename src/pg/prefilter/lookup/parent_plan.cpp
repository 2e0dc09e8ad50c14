// The planner opens a table's partitions right after it has sorted the query's conditions, and has
// no hook in between. So the choice is made earlier, from the join tree. A table that is said to
// have no partitions is planned as empty, and is then given the path for a lookup instead.

#include "pg/prefilter/lookup/parent_plan.h"

#include <algorithm>

#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/registry.h"
#include "pg/module.h"
#include "pg/prefilter/index/partitions.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/lookup/key_frequency.h"
#include "pg/prefilter/lookup/lookup_key.h"
#include "pg/prefilter/lookup/lookup_node.h"

extern "C" {
#include <access/table.h>
#include <catalog/pg_type.h>
#include <optimizer/optimizer.h>
#include <optimizer/pathnode.h>
#include <optimizer/plancat.h>
#include <optimizer/tlist.h>
#include <parser/parsetree.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// A lookup reads all of a key's rows through the B-tree on that key, in no order. Beyond these
// limits the planner may know a better index, or a way to stop early.
constexpr double kMaxRowsPerKey = 100;
constexpr double kMaxRowsOfCommonestKey = 1000;
constexpr double kMaxPartitionsPerKey = 4;
constexpr double kMaxKeys = 1000;

get_relation_info_hook_type next_info_hook;

// The planner frees the RelOptInfo of a join that it removes, so its address is no key.
struct Lookup {
  const PlannerInfo* query;
  Index table;
  Oid index;
  Key key;
  double rows;
  double probes;
};

// Returns whether the table is in this part of the join tree. Adds to `conditions` those that each
// of its rows must meet to have any bearing on the result, up to an outer join that may null it.
bool collect_conditions(Node* tree, Index table, List*& conditions, bool& nullable) {
  if (IsA(tree, RangeTblRef))
    return castNode(RangeTblRef, tree)->rtindex == static_cast<int>(table);
  Node* quals = nullptr;
  bool applies = false;
  bool nulls = false;
  if (IsA(tree, FromExpr)) {
    for (Node* member : Each<Node*>(castNode(FromExpr, tree)->fromlist)) {
      applies = applies || collect_conditions(member, table, conditions, nullable);
    }
    if (!applies) return false;
    quals = castNode(FromExpr, tree)->quals;
  } else {
    const JoinExpr* join = castNode(JoinExpr, tree);
    const bool left = collect_conditions(join->larg, table, conditions, nullable);
    if (!left && !collect_conditions(join->rarg, table, conditions, nullable)) return false;
    const bool one_sided = join->jointype == JOIN_LEFT || join->jointype == JOIN_ANTI;
    applies = join->jointype == JOIN_INNER || join->jointype == JOIN_SEMI || (one_sided && !left);
    nulls = one_sided ? !left : !applies;
    quals = join->quals;
  }
  if (applies && !nullable) conditions = list_concat(conditions, reinterpret_cast<List*>(quals));
  nullable |= nulls;
  return true;
}

bool has_parameter(Node* node, void* context) {
  return node != nullptr && (IsA(node, Param) || walk_expression(node, has_parameter, context));
}

// Whether something like set_config() could run between the statement's start and its scans.
bool may_change_settings(const PlannerInfo* root) {
  List* levels = list_copy(root->glob->subroots);
  for (; root != nullptr; root = root->parent_root) {
    levels = lappend(levels, const_cast<PlannerInfo*>(root));
  }
  for (const PlannerInfo* level : Each<PlannerInfo*>(levels)) {
    if (level == nullptr) continue;
    if (contain_volatile_functions(reinterpret_cast<Node*>(level->parse))) return true;
    if (level->parse->resultRelation == 0) continue;
    Relation target =
        table_open(rt_fetch(level->parse->resultRelation, level->parse->rtable)->relid, NoLock);
    const TriggerDesc* triggers = target->trigdesc;
    const bool fires_first = triggers != nullptr && (triggers->trig_insert_before_statement ||
                                                     triggers->trig_update_before_statement ||
                                                     triggers->trig_delete_before_statement);
    table_close(target, NoLock);
    if (fires_first) return true;
  }
  return false;
}

// The value is computed even if the scan never runs. The planner does that too, for its estimates,
// unless it has a parameter.
bool is_known_at_start(const PlannerInfo* root, const Equality& part) {
  auto* value = reinterpret_cast<Node*>(part.value);
  return !depends_on_plan(value) && !contain_var_clause(value) &&
         !contain_volatile_functions(value) &&
         !(contain_mutable_functions(value) && may_change_settings(root)) &&
         (!has_parameter(value, nullptr) || !may_raise_error(value));
}

const char* why_partitions_need_planning(const GlobalIndex& index, List* leaves) {
  for (const Oid leaf : Each<Oid>(leaves)) {
    const Partition partition = Partition::of(leaf, index);
    if (partition.kind != RELKIND_RELATION) return "a partition is a foreign table";
    if (!OidIsValid(partition.btree) && partition.has_other_index) {
      return "a partition has no B-tree that begins with the same columns";
    }
  }
  return nullptr;
}

// Returns why not, or else null, and fills in the lookup's estimates.
const char* why_not_alone(PlannerInfo* root, const GlobalIndex& index, List* conditions,
                          Lookup& lookup) {
  if (!enable_indexscan) return "enable_indexscan is off";
  if (root->parse->commandType == CMD_MERGE &&
      root->parse->resultRelation == static_cast<int>(lookup.table))
    return "the table is the target of a MERGE";
  LeafSearch search;
  search.lock = root->simple_rte_array[lookup.table]->rellockmode;
  search.with_detaching = true;
  search.conditions = conditions;
  search.table_number = lookup.table;
  List* leaves = search.run(index.table);
  if (list_length(leaves) < 2) return "fewer than two partitions are left after pruning";
  if (search.could_prune_later) return "a condition on the partition key has a subquery";
  if (const char* reason = why_partitions_need_planning(index, leaves)) return reason;

  const Key& key = lookup.key;
  const double keys = key.has_array()
                          ? array_length_estimate(
                                root, reinterpret_cast<Node*>(key.parts[key.array_position].value))
                          : 1;
  if (keys > kMaxKeys) return "there are too many keys";
  const KeyFrequency frequency = estimate_key_frequency(index, leaves);
  if (!frequency.known) return "no partition has been analyzed";
  if (frequency.rows > kMaxRowsPerKey || frequency.most_rows > kMaxRowsOfCommonestKey ||
      frequency.partitions > kMaxPartitionsPerKey) {
    return "a key can have many rows";
  }
  lookup.rows = clamp_row_est(keys * frequency.rows * frequency.partitions);
  lookup.probes = keys * list_length(leaves);
  // A foreign table that joins one of these must retire the plan, which could not scan it.
  root->glob->relationOids = list_concat(root->glob->relationOids, search.inner_tables);
  return nullptr;
}

void report_planning(Oid index, const char* reason) {
  ereport(DEBUG1, errmsg_internal("prefilter \"%s\" cannot skip the planning of partitions: %s",
                                  get_rel_name(index), reason));
}

std::optional<Lookup> choose_lookup(PlannerInfo* root, const RelOptInfo* table, List* indexes) {
  std::optional<Lookup> chosen;
  for (const Oid oid : Each<Oid>(indexes)) {
    const auto entry = IndexEntry::read(oid);
    if (!entry || !entry->is_prefilter() || entry->partial) continue;
    const GlobalIndex index = GlobalIndex::of(*entry);
    // A policy's own equality comes first, since why_hidden_rows_forbid() accepts no other.
    List* policies = policy_conditions(root, table->relid);
    List* conditions = list_copy(policies);
    bool nullable = false;
    collect_conditions(reinterpret_cast<Node*>(root->parse->jointree), table->relid, conditions,
                       nullable);
    for (Node* condition : Each<Node*>(conditions)) {
      if (IsA(condition, CurrentOfExpr)) return std::nullopt;
    }
    const auto accept = [&](int, const Equality& part) { return is_known_at_start(root, part); };
    const std::optional<Key> key = find_key(index.key, table->relid, conditions, accept);
    if (!key && wants_reasons() &&
        find_key(index.key, table->relid, conditions, [](int, const Equality&) { return true; }))
      report_planning(oid, "the key is not known when the statement starts");
    if (!key || (chosen && key->has_array())) continue;

    Lookup lookup{root, table->relid, oid, *key, 0, 0};
    const char* reason =
        why_hidden_rows_forbid(root, table->relid, policies, index.key, *key, indexes);
    if (reason == nullptr) reason = why_not_alone(root, index, conditions, lookup);
    if (reason != nullptr) {
      report_planning(oid, reason);
      continue;
    }
    chosen = lookup;
    if (!key->has_array()) break;
  }
  return chosen;
}

// ModifyTable tells its partitions apart by this column, which the planner adds along with them.
void add_table_oid_column(PlannerInfo* root, Index table) {
  for (TargetEntry* column : Each<TargetEntry*>(root->processed_tlist)) {
    if (column->resjunk && column->resname != nullptr && strcmp(column->resname, "tableoid") == 0) {
      return;
    }
  }
  Var* oid = makeVar(static_cast<int>(table), TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);
  const auto number = static_cast<AttrNumber>(list_length(root->processed_tlist) + 1);
  root->processed_tlist =
      lappend(root->processed_tlist, makeTargetEntry(&oid->xpr, number, pstrdup("tableoid"), true));
}

void on_relation_info(PlannerInfo* root, Oid oid, bool is_parent, RelOptInfo* table) {
  if (next_info_hook != nullptr) next_info_hook(root, oid, is_parent, table);
  if (!is_parent || table->nparts < 1 || table->reloptkind != RELOPT_BASEREL) return;
  const RangeTblEntry* entry = root->simple_rte_array[table->relid];
  const bool is_target = root->parse->resultRelation == static_cast<int>(table->relid);
  if (why_bypassed() != nullptr || entry->tablesample != nullptr) return;
  Relation parent = table_open(oid, NoLock);
  List* indexes = RelationGetIndexList(parent);
  table_close(parent, NoLock);
  const std::optional<Lookup> lookup = choose_lookup(root, table, indexes);
  if (!lookup) return;
  for (const Oid other : Each<Oid>(wants_reasons() ? indexes : NIL)) {
    const auto unused = IndexEntry::read(other);
    if (other != lookup->index && unused && unused->is_prefilter()) {
      report_unused(other, "another prefilter serves the lookup");
    }
  }
  Registry<Lookup>::add(*lookup);
  table->nparts = 0;
  if (is_target) add_table_oid_column(root, table->relid);
}

Expr* with_column_first(const Equality& part) {
  if (part.is_array) return static_cast<Expr*>(copyObjectImpl(part.condition));
  return static_cast<Expr*>(copyObjectImpl(
      make_opclause(part.op, BOOLOID, false, part.column, part.value, InvalidOid, part.collation)));
}

const Lookup* lookup_for(const PlannerInfo* root, const RelOptInfo* table) {
  return Registry<Lookup>::find(
      [&](const Lookup& lookup) { return lookup.query == root && lookup.table == table->relid; });
}

Plan* plan_lookup(PlannerInfo* root, RelOptInfo* table, CustomPath*, List* target_list,
                  List* conditions, List*) {
  const Lookup& lookup = *lookup_for(root, table);
  CustomScan* node = makeNode(CustomScan);
  node->methods = &kLookupMethods;
  node->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
  node->scan.scanrelid = table->relid;
  node->scan.plan.targetlist = target_list;
  List* quals = node->scan.plan.qual = extract_actual_clauses(conditions, false);
  List* key_quals = NIL;
  for (const Equality& part : lookup.key.span()) {
    node->custom_exprs = lappend(node->custom_exprs, with_column_first(part));
    int position = list_length(quals) - 1;
    while (position >= 0 && !equal(list_nth(quals, position), part.condition)) --position;
    key_quals = lappend_int(key_quals, position);
  }
  node->custom_private =
      list_make3(list_make1_oid(lookup.index), LookupKey::describe(lookup.key), key_quals);
  return &node->scan.plan;
}

constexpr CustomPathMethods kPathMethods{kLookupName, plan_lookup, nullptr};

}  // namespace

void install_parent_plans() {
  next_info_hook = get_relation_info_hook;
  get_relation_info_hook = on_relation_info;
}

bool add_parent_path(PlannerInfo* root, RelOptInfo* table) {
  const Lookup* lookup = table->nparts == 0 ? lookup_for(root, table) : nullptr;
  if (lookup == nullptr) return false;
  // Then it really is empty.
  if (relation_excluded_by_constraints(root, table, root->simple_rte_array[table->relid])) {
    return true;
  }
  table->rows = table->tuples = lookup->rows;
  table->consider_parallel = false;
  cost_qual_eval(&table->baserestrictcost, table->baserestrictinfo, root);
  set_pathtarget_cost_width(root, table->reltarget);

  CustomPath* path = makeNode(CustomPath);
  path->methods = &kPathMethods;
  path->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
  path->path.pathtype = T_CustomScan;
  path->path.parent = table;
  path->path.pathtarget = table->reltarget;
  path->path.param_info = get_baserel_parampathinfo(root, table, table->lateral_relids);
  path->path.rows = table->rows;
  path->path.startup_cost = table->baserestrictcost.startup + lookup->probes * cpu_operator_cost;
  const Cost per_row = 2 * random_page_cost + cpu_tuple_cost + table->baserestrictcost.per_tuple;
  path->path.total_cost = path->path.startup_cost + table->rows * per_row;
  table->pathlist = list_make1(path);
  return true;
}

}  // namespace hellpk::pg::prefilter

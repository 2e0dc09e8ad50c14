#include "pg/prefilter/lookup/gate_match.h"

#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/prefilter/index/access_method.h"

extern "C" {
#include <optimizer/clauses.h>
#include <optimizer/optimizer.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// The gate computes the key ahead of the scan, which then computes it again.
bool is_repeatable_key(PlannerInfo* root, Node* key, const RelOptInfo* table) {
  return !bms_is_member(static_cast<int>(table->relid), pull_varnos(root, key)) &&
         !contain_volatile_functions(key) && !contain_subplans(key);
}

std::optional<Match> match_condition(PlannerInfo* root, IndexOptInfo* prefilter,
                                     RestrictInfo* condition) {
  Oid op;
  Oid collation;
  List* operands;
  const bool is_array = IsA(condition->clause, ScalarArrayOpExpr);
  if (is_array) {
    const auto* any = reinterpret_cast<ScalarArrayOpExpr*>(condition->clause);
    if (!any->useOr) return std::nullopt;
    op = any->opno, collation = any->inputcollid, operands = any->args;
  } else if (IsA(condition->clause, OpExpr)) {
    const auto* comparison = reinterpret_cast<OpExpr*>(condition->clause);
    op = comparison->opno, collation = comparison->inputcollid, operands = comparison->args;
  } else {
    return std::nullopt;
  }
  if (list_length(operands) != 2) return std::nullopt;

  for (int key_side = 1; key_side >= (is_array ? 1 : 0); --key_side) {
    auto* key = static_cast<Node*>(list_nth(operands, key_side));
    auto* column = static_cast<Node*>(list_nth(operands, 1 - key_side));
    if (!match_index_to_operand(column, 0, prefilter) ||
        !op_in_opfamily(op, prefilter->opfamily[0]) ||
        (OidIsValid(collation) && !get_collation_isdeterministic(collation)) ||
        !restriction_is_securely_promotable(condition, prefilter->rel) ||
        !is_repeatable_key(root, key, prefilter->rel)) {
      continue;
    }
    Oid types[2];
    op_input_types(op, &types[0], &types[1]);
    const auto key_type = key_type_of(types[key_side]);
    const auto column_type = key_type_of(prefilter->opcintype[0]);
    if (key_type && column_type && hash_alike(*key_type, *column_type)) {
      return Match{prefilter, condition, reinterpret_cast<Expr*>(key), *key_type, is_array, -1};
    }
  }
  return std::nullopt;
}

List* index_clauses_of(const Path* scan) {
  if (IsA(scan, BitmapHeapPath)) scan = reinterpret_cast<const BitmapHeapPath*>(scan)->bitmapqual;
  return IsA(scan, IndexPath) ? reinterpret_cast<const IndexPath*>(scan)->indexclauses : NIL;
}

bool may_raise_error(Node* key, void* context) {
  if (IsA(key, Var) || IsA(key, Const) || IsA(key, Param)) return false;
  const bool is_wrapper = IsA(key, RelabelType) || IsA(key, List) ||
                          (IsA(key, ArrayExpr) && !castNode(ArrayExpr, key)->multidims);
  return !is_wrapper || walk_expression(key, may_raise_error, context);
}

// An index scan computes its keys before it reads a row. A filter might never compute them.
bool can_compute_first(const Match& match, const Path* scan) {
  return is_redundant_with_indexclauses(match.condition, index_clauses_of(scan)) ||
         !may_raise_error(reinterpret_cast<Node*>(match.key), nullptr);
}

// The plan will list its index qualifications in the order of the path's clauses.
int position_in_index_quals(Path* scan, const RestrictInfo* condition) {
  int position = 0;
  for (IndexClause* clause : Each<IndexClause*>(index_clauses_of(scan))) {
    if (linitial(clause->indexquals) == condition) return position;
    position += list_length(clause->indexquals);
  }
  return -1;
}

// Errs towards yes: a subquery being planned does not know which entry of its parent it is.
bool is_inside_security_barrier(const PlannerInfo* root) {
  for (const PlannerInfo* outer = root->parent_root; outer != nullptr; outer = outer->parent_root) {
    for (RangeTblEntry* entry : Each<RangeTblEntry*>(outer->parse->rtable)) {
      if (entry->security_barrier) return true;
    }
  }
  return false;
}

// A filter knows of every row, and EXPLAIN ANALYZE would show its answers about hidden ones.
bool may_have_hidden_rows(const PlannerInfo* root, Index table) {
  while (root->simple_rte_array[table]->securityQuals == NIL) {
    const AppendRelInfo* link = root->append_rel_array ? root->append_rel_array[table] : nullptr;
    if (link == nullptr) return is_inside_security_barrier(root);
    table = link->parent_relid;
  }
  return true;
}

// The filter knows only the heap's rows, and another extension's scan may return others. A sample
// or TID scan can raise an error of its own before it reads any.
bool is_plain_heap_scan(const Path* scan) {
  return scan->pathtype == T_SeqScan || scan->pathtype == T_IndexScan ||
         scan->pathtype == T_IndexOnlyScan || scan->pathtype == T_BitmapHeapScan;
}

bool has_same_key(const Match& left, const Match& right) {
  return left.is_array == right.is_array && left.key_type == right.key_type &&
         equal(left.key, right.key);
}

}  // namespace

std::optional<Match> find_match(PlannerInfo* root, Path* scan, const Match* like) {
  // Workers share a parallel scan's rows, and must agree on whether it runs.
  if (scan->parallel_aware || !is_plain_heap_scan(scan)) return std::nullopt;
  const RelOptInfo* table = scan->parent;
  List* const join_conditions = scan->param_info == nullptr ? NIL : scan->param_info->ppi_clauses;
  std::optional<Match> array_match;
  // The list leaves out indexes that are invalid, or too new for this transaction (indcheckxmin).
  for (IndexOptInfo* index : Each<IndexOptInfo*>(table->indexlist)) {
    if (!is_prefilter(index) || index->hypothetical || (index->indpred != NIL && !index->predOK) ||
        may_have_hidden_rows(root, table->relid)) {
      continue;
    }
    for (List* conditions : {join_conditions, table->baserestrictinfo}) {
      for (RestrictInfo* condition : Each<RestrictInfo*>(conditions)) {
        const auto match = match_condition(root, index, condition);
        if (!match || (like != nullptr && !has_same_key(*match, *like))) continue;
        if (!can_compute_first(*match, scan)) continue;
        if (!match->is_array) return match;
        if (!array_match) array_match = match;
      }
    }
  }
  if (array_match) array_match->array_qual = position_in_index_quals(scan, array_match->condition);
  return array_match;
}

}  // namespace hellpk::pg::prefilter

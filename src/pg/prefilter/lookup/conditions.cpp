#include "pg/prefilter/lookup/conditions.h"

#include "pg/base/compat.h"
#include "pg/base/list.h"

extern "C" {
#include <optimizer/appendinfo.h>
#include <optimizer/optimizer.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

bool is_column(Node* operand, Index table, AttrNumber number) {
  while (IsA(operand, RelabelType)) {
    operand = reinterpret_cast<Node*>(castNode(RelabelType, operand)->arg);
  }
  if (!IsA(operand, Var)) return false;
  const Var* column = castNode(Var, operand);
  return static_cast<Index>(column->varno) == table && column->varattno == number &&
         column->varlevelsup == 0;
}

std::optional<Equality> as_equality(Node* condition, const KeyColumns& columns, int position,
                                    Index table) {
  Node* clause = IsA(condition, RestrictInfo)
                     ? reinterpret_cast<Node*>(castNode(RestrictInfo, condition)->clause)
                     : condition;
  Oid op;
  Oid collation;
  List* operands;
  const bool is_array = IsA(clause, ScalarArrayOpExpr);
  if (is_array) {
    const auto* any = castNode(ScalarArrayOpExpr, clause);
    if (!any->useOr) return std::nullopt;
    op = any->opno, collation = any->inputcollid, operands = any->args;
  } else if (IsA(clause, OpExpr)) {
    const auto* comparison = castNode(OpExpr, clause);
    op = comparison->opno, collation = comparison->inputcollid, operands = comparison->args;
  } else {
    return std::nullopt;
  }
  if (list_length(operands) != 2) return std::nullopt;

  for (int value_side = 1; value_side >= (is_array ? 1 : 0); --value_side) {
    auto* value = static_cast<Expr*>(list_nth(operands, value_side));
    auto* column = static_cast<Expr*>(list_nth(operands, 1 - value_side));
    if (!is_column(reinterpret_cast<Node*>(column), table, columns.numbers[position]) ||
        !op_in_opfamily(op, columns.families[position]) ||
        (OidIsValid(collation) && !get_collation_isdeterministic(collation))) {
      continue;
    }
    Oid types[2];
    op_input_types(op, &types[0], &types[1]);
    const auto value_type = key_type_of(types[value_side]);
    const auto column_type = key_type_of(columns.types[position]);
    const Oid column_first = value_side == 1 ? op : get_commutator(op);
    if (value_type && column_type && hash_alike(*value_type, *column_type) &&
        OidIsValid(column_first)) {
      return Equality{condition, column, value, column_first, collation, *value_type, is_array};
    }
  }
  return std::nullopt;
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

// A policy's condition on a column of the B-tree can narrow its scan, which then never meets the
// hidden rows. That is no loss only if the condition is the one that supplies the key.
bool policies_narrow_scan(const IndexEntry& btree, Index table, List* policies,
                          const KeyColumns& columns, const Key& key) {
  for (Node* policy : Each<Node*>(policies)) {
    Bitmapset* named = nullptr;
    pull_varattnos(policy, table, &named);
    for (int at = 0; at < btree.key_count; ++at) {
      const AttrNumber column = btree.columns[at];
      if (column == InvalidAttrNumber) return true;  // an expression, which could be the policy's
      if (!bms_is_member(column - FirstLowInvalidHeapAttributeNumber, named)) continue;
      const int position = columns.position_of(column);
      if (position < 0) return true;
      const auto own = as_equality(policy, columns, position, table);
      if (!own || !own->has_same_value(key.parts[position])) return true;
    }
  }
  return false;
}

bool has_operators(const IndexEntry& btree, const KeyColumns& columns, const Key& key) {
  for (int at = 0; at < key.count; ++at) {
    const Oid op = key.parts[columns.position_of(btree.columns[at])].op;
    if (!op_in_opfamily(op, get_opclass_family(btree.classes[at]))) return false;
  }
  return true;
}

}  // namespace

List* Key::values() const {
  List* values = NIL;
  for (const Equality& part : span()) values = lappend(values, part.value);
  return values;
}

std::optional<Key> find_key(const KeyColumns& columns, Index table, List* conditions,
                            Callback<bool(int position, const Equality&)> accept) {
  Key key{columns.count, -1, {}};
  for (int position = 0; position < columns.count; ++position) {
    std::optional<Equality> best;
    for (Node* condition : Each<Node*>(conditions)) {
      const auto found = as_equality(condition, columns, position, table);
      if (!found || (best && found->is_array) || !accept(position, *found)) continue;
      best = found;
      if (!best->is_array) break;
    }
    if (!best || (best->is_array && key.has_array())) return std::nullopt;
    if (best->is_array) key.array_position = position;
    key.parts[position] = *best;
  }
  return key;
}

bool may_raise_error(Node* value, void* context) {
  if (IsA(value, Var) || IsA(value, Const) || IsA(value, Param) || IsA(value, CaseTestExpr)) {
    return false;
  }
  const bool is_safe =
      IsA(value, RelabelType) || IsA(value, List) || IsA(value, ArrayCoerceExpr) ||
      (IsA(value, ArrayExpr) && !castNode(ArrayExpr, value)->multidims) ||
      (IsA(value, FuncExpr) && get_func_leakproof(castNode(FuncExpr, value)->funcid));
  return !is_safe || walk_expression(value, may_raise_error, context);
}

List* policy_conditions(PlannerInfo* root, Index table) {
  List* policies = NIL;
  for (List* level : Each<List*>(root->simple_rte_array[table]->securityQuals)) {
    policies = list_concat(policies, level);
  }
  AppendRelInfo* link = root->append_rel_array != nullptr ? root->append_rel_array[table] : nullptr;
  List* inherited = link == nullptr ? NIL : policy_conditions(root, link->parent_relid);
  if (inherited == NIL) return policies;
  Node* translated = adjust_appendrel_attrs(root, reinterpret_cast<Node*>(inherited), 1, &link);
  return list_concat(policies, reinterpret_cast<List*>(translated));
}

// The server applies a leakproof index condition before any policy, and EXPLAIN ANALYZE counts the
// rows that the policy then removes. So that scan already tells whether a hidden row has the key.
const char* why_hidden_rows_forbid(const PlannerInfo* root, Index table, List* policies,
                                   const KeyColumns& columns, const Key& key, List* indexes) {
  if (is_inside_security_barrier(root)) return "the table is read through a security barrier view";
  if (policies == NIL) return nullptr;
  for (const Equality& part : key.span()) {
    if (!get_func_leakproof(get_opcode(part.op))) {
      return "row security applies, and the operator is not leakproof";
    }
  }
  // The server tests such a condition once, and if it fails starts no partition's scan.
  for (Node* policy : Each<Node*>(policies)) {
    if (!contain_var_clause(policy)) return "row security applies, and a policy names no column";
  }
  const char* reason = "row security applies, and no valid B-tree begins with the same columns";
  for (const Oid index : Each<Oid>(indexes)) {
    const auto btree = IndexEntry::read(index);
    if (!btree || !btree->is_btree_for(columns) || !has_operators(*btree, columns, key)) continue;
    if (!policies_narrow_scan(*btree, table, policies, columns, key)) return nullptr;
    reason = "row security applies, and a policy restricts a column of the B-tree";
  }
  return reason;
}

}  // namespace hellpk::pg::prefilter

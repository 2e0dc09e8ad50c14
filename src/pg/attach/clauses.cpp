#include "pg/attach/clauses.h"
#include "pg/base/list.h"

extern "C" {
#include <access/stratnum.h>
#include <catalog/pg_opfamily.h>
#include <catalog/pg_type.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <optimizer/restrictinfo.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {
namespace {

template <typename To, typename From>
To* as(From* node) {
  return reinterpret_cast<To*>(node);
}

bool is_fixed_during_scan(PlannerInfo* root, Node* value, const RelOptInfo* rel) {
  if (IsA(value, Const) || IsA(value, Param)) return true;
  return !bms_is_member(rel->relid, pull_varnos(root, value)) && !contain_volatile_functions(value);
}

// Whether values that are equal under the operator have the same key.
bool equal_means_same_key(Oid equality, Oid collation, const Link& link) {
  switch (link.foreign_type) {
    case InvalidOid:
      return get_op_opfamily_strategy(equality, link.btree_family) == BTEqualStrategyNumber;
    case UUIDOID:
      return get_opcode(equality) == F_UUID_EQ;
    case TEXTOID:
      return get_opcode(equality) == F_TEXTEQ && OidIsValid(collation) &&
             get_collation_isdeterministic(collation);
    default:
      return get_op_opfamily_strategy(equality, INTEGER_BTREE_FAM_OID) == BTEqualStrategyNumber;
  }
}

std::optional<RelativeTest> read_test(Expr* clause, RelOptInfo* rel, AttrNumber column);

// `column = a OR column = b` is `column = ANY (ARRAY[a, b])`.
std::optional<RelativeTest> read_alternatives(List* arms, RelOptInfo* rel, AttrNumber column) {
  std::optional<RelativeTest> all;
  List* values = NIL;
  for (Expr* term : Each<Expr*>(arms)) {
    const auto arm = read_test(term, rel, column);
    if (!arm || arm->is_array) return std::nullopt;
    if (all && (arm->op != all->op || arm->collation != all->collation)) {
      return std::nullopt;
    }
    all = arm;
    values = lappend(values, arm->value);
  }
  ArrayExpr* array = makeNode(ArrayExpr);
  array->element_typeid = exprType(as<Node>(all->value));
  array->array_typeid = get_array_type(array->element_typeid);
  array->elements = values;
  array->location = -1;
  all->value = as<Expr>(array);
  all->is_array = true;
  return OidIsValid(array->array_typeid) ? all : std::nullopt;
}

std::optional<RelativeTest> read_test(Expr* clause, RelOptInfo* rel, AttrNumber column) {
  if (is_opclause(clause) && list_length(as<OpExpr>(clause)->args) == 2) {
    const OpExpr* test = as<OpExpr>(clause);
    auto* left = static_cast<Expr*>(linitial(test->args));
    auto* right = static_cast<Expr*>(lsecond(test->args));
    if (is_column(left, rel, column)) {
      return RelativeTest{right, false, InvalidOid, test->opno, test->inputcollid};
    }
    if (is_column(right, rel, column)) {
      return RelativeTest{left, false, InvalidOid, get_commutator(test->opno), test->inputcollid};
    }
  } else if (IsA(clause, ScalarArrayOpExpr)) {
    const ScalarArrayOpExpr* test = as<ScalarArrayOpExpr>(clause);
    if (test->useOr && is_column(linitial(test->args), rel, column)) {
      return RelativeTest{static_cast<Expr*>(lsecond(test->args)), true, InvalidOid, test->opno,
                          test->inputcollid};
    }
  } else if (is_orclause(clause)) {
    return read_alternatives(as<BoolExpr>(clause)->args, rel, column);
  }
  return std::nullopt;
}

Expr* call(Oid function, Oid result_type, List* arguments) {
  return as<Expr>(
      makeFuncExpr(function, result_type, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

// The key that the tested value is or stands for.
Expr* relative_expression(const RelativeTest& test, const Link& link) {
  Expr* value = test.value;
  if (!OidIsValid(link.foreign_type)) {
    if (test.value_type == link.key_type) return value;
    return as<Expr>(makeRelabelType(value, link.key_type, -1, InvalidOid, COERCE_EXPLICIT_CAST));
  }
  if (test.value_type == INT2OID || test.value_type == INT4OID) {
    value =
        call(test.value_type == INT2OID ? F_INT8_INT2 : F_INT8_INT4, INT8OID, list_make1(value));
  }
  Const* domain = makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(0), false, true);
  return call(link.from_key, link.key_type, list_make2(value, domain));
}

// The first and the last key of the range.
std::pair<Expr*, Expr*> bounds_of(const RelativeTest& test, const Link& link) {
  if (const Const* value = as<Const>(test.value); IsA(value, Const) && !value->constisnull) {
    const key::Range range = link.range_for(value->constvalue, test.value_type);
    const auto constant = [&](const Key& key) {
      return as<Expr>(
          makeConst(link.key_type, -1, InvalidOid, sizeof(Key), key_datum(key), false, false));
    };
    return {constant(range.first), constant(range.last)};
  }
  Expr* relative = relative_expression(test, link);
  return {call(link.first, link.key_type, list_make1(relative)),
          call(link.last, link.key_type, list_make1(copyObjectImpl(relative)))};
}

IndexClause* make_index_clause(RestrictInfo* clause, List* conditions, bool lossy) {
  IndexClause* result = makeNode(IndexClause);
  result->rinfo = clause;
  result->indexquals = conditions;
  result->lossy = lossy;
  return result;
}

}  // namespace

bool is_column(const void* expression, const RelOptInfo* rel, AttrNumber column) {
  while (IsA(expression, RelabelType))
    expression = static_cast<const RelabelType*>(expression)->arg;
  const auto* var = static_cast<const Var*>(expression);
  return IsA(var, Var) && var->varno == static_cast<int>(rel->relid) && var->varattno == column &&
         var->varlevelsup == 0;
}

bool is_ready_made(const Expr* value) {
  while (IsA(value, RelabelType)) value = reinterpret_cast<const RelabelType*>(value)->arg;
  return IsA(value, Const) || IsA(value, Param) || IsA(value, Var);
}

std::optional<RelativeTest> as_relative_test(PlannerInfo* root, Expr* clause, RelOptInfo* rel,
                                             const Link& link) {
  auto test = read_test(clause, rel, link.column);
  if (!test || !OidIsValid(test->op) || !equal_means_same_key(test->op, test->collation, link) ||
      !is_fixed_during_scan(root, as<Node>(test->value), rel)) {
    return std::nullopt;
  }
  Oid column_type = InvalidOid;
  op_input_types(test->op, &column_type, &test->value_type);
  return test;
}

std::optional<RelativeTest> as_relative_test(PlannerInfo* root, RestrictInfo* clause,
                                             RelOptInfo* rel, const Link& link) {
  if (!restriction_is_securely_promotable(clause, rel)) return std::nullopt;
  return as_relative_test(root, clause->clause, rel, link);
}

List* range_conditions(const RelativeTest& test, const IndexOptInfo* index, const Link& link) {
  Assert(serves(index, link));
  const auto condition = [&](Oid comparison, Expr* bound) {
    auto* key =
        static_cast<Expr*>(copyObjectImpl(linitial_node(TargetEntry, index->indextlist)->expr));
    return make_opclause(comparison, BOOLOID, false, key, bound, InvalidOid, InvalidOid);
  };
  const auto [first, last] = bounds_of(test, link);
  return list_make2(condition(link.at_least, first), condition(link.at_most, last));
}

IndexClause* as_lossy_clause(PlannerInfo* root, RestrictInfo* clause, List* conditions) {
  List* wrapped = NIL;
  for (Expr* term : Each<Expr*>(conditions)) {
    wrapped = lappend(wrapped, make_simple_restrictinfo(root, term));
  }
  return make_index_clause(clause, wrapped, true);
}

IndexClause* as_key_comparison(PlannerInfo* root, RestrictInfo* clause, const IndexOptInfo* index) {
  if (!is_opclause(clause->clause)) return nullptr;
  const auto test = read_test(clause->clause, index->rel, index->indexkeys[0]);
  if (!test || !op_in_opfamily(test->op, index->opfamily[0]) ||
      !restriction_is_securely_promotable(clause, index->rel) ||
      !is_fixed_during_scan(root, as<Node>(test->value), index->rel)) {
    return nullptr;
  }
  const bool key_on_left = test->value == lsecond(as<OpExpr>(clause->clause)->args);
  return make_index_clause(
      clause, list_make1(key_on_left ? clause : commute_restrictinfo(clause, test->op)), false);
}

}  // namespace hellpk::pg

#include "pg/prefilter/index/predicate.h"

#include "pg/base/compat.h"
#include "pg/base/user_code.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_index.h>
#include <utils/builtins.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// A leakproof function raises no error that depends on its arguments.
bool is_unsafe_function(Oid function, void*) {
  if (function == F_ENUM_EQ || function == F_ENUM_NE) return false;  // they only compare OIDs
  return function >= FirstNormalObjectId || !get_func_leakproof(function);
}

bool may_fail_or_run_user_code(Node* node, void* context) {
  if (node == nullptr) return false;
  switch (nodeTag(node)) {
    case T_Var:
    case T_Const:
      return false;
    case T_List:
    case T_BoolExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_RelabelType:
    case T_ArrayExpr:
    case T_FuncExpr:
    case T_OpExpr:
    case T_DistinctExpr:
    case T_ScalarArrayOpExpr:
      return check_functions_in_node(node, is_unsafe_function, nullptr) ||
             walk_expression(node, may_fail_or_run_user_code, context);
    default:
      return true;
  }
}

// The relation cache's copy is simplified, which could run a user's function, so this reads the
// row.
Node* stored_predicate(Relation index) {
  bool is_null;
  const Datum stored =
      SysCacheGetAttr(INDEXRELID, index->rd_indextuple, Anum_pg_index_indpred, &is_null);
  return is_null ? nullptr : static_cast<Node*>(stringToNode(TextDatumGetCString(stored)));
}

}  // namespace

bool has_harmless_predicate(Relation index) {
  return !may_fail_or_run_user_code(stored_predicate(index), nullptr);
}

bool predicate_runs_user_code(Relation index) { return runs_user_code(stored_predicate(index)); }

}  // namespace hellpk::pg::prefilter

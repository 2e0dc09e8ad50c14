#include "pg/base/user_code.h"

#include "pg/base/catalog.h"
#include "pg/base/compat.h"

extern "C" {
#include <catalog/pg_language.h>
#include <miscadmin.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/typcache.h>
}

namespace hellpk::pg {

bool is_user_function(Oid function, void*) {
  if (function < FirstNormalObjectId) return false;
  const Oid language = fields_of<Form_pg_proc>(cached_row(PROCOID, function))->prolang;
  return language != INTERNALlanguageId && language != ClanguageId;
}

bool runs_user_code(Node* node, void* context) {
  if (node == nullptr) return false;
  return IsA(node, CoerceToDomain) ||
         (IsA(node, CoerceViaIO) && exprType(node) >= FirstNormalObjectId) ||
         check_functions_in_node(node, is_user_function, nullptr) ||
         walk_expression(node, runs_user_code, context);
}

bool input_runs_user_code(Oid type) {
  check_stack_depth();
  if (type < FirstNormalObjectId) return false;
  bool found = false;
  const auto check = [&](HeapTuple row) {
    bool is_null = false;
    const Datum stored = SysCacheGetAttr(CONSTROID, row, Anum_pg_constraint_conbin, &is_null);
    found |=
        !is_null && runs_user_code(static_cast<Node*>(stringToNode(TextDatumGetCString(stored))));
  };
  scan_catalog(ConstraintRelationId, ConstraintTypidIndexId, Anum_pg_constraint_contypid, type,
               check);
  const auto* entry = fields_of<Form_pg_type>(cached_row(TYPEOID, type));
  if (entry->typtype == TYPTYPE_COMPOSITE) {
    TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
    for (int i = 0; i < fields->natts; ++i)
      found |= input_runs_user_code(TupleDescAttr(fields, i)->atttypid);
  }
  return found || input_runs_user_code(entry->typbasetype) ||
         input_runs_user_code(entry->typelem) || input_runs_user_code(get_range_subtype(type)) ||
         input_runs_user_code(get_multirange_range(type));
}

}  // namespace hellpk::pg

// The server looks a constraint's functions up by name whenever it makes the constraint: on attach,
// on restore, and when a column changes its type. Whoever may create in our schema could have an
// overload there that fits better, which would then run as the restoring or altering role.
#include "pg/attach/attachment.h"
#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/own_objects.h"
#include "pg/module.h"

extern "C" {
#include <access/transam.h>
#include <catalog/objectaccess.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_proc.h>
#include <nodes/nodeFuncs.h>
#include <utils/regproc.h>
}

namespace hellpk::pg {
namespace {

object_access_hook_type next_hook = nullptr;

bool refuse_other_functions(Node* node, void* constraint) {
  if (node == nullptr) return false;
  const Oid function = IsA(node, FuncExpr) ? castNode(FuncExpr, node)->funcid : InvalidOid;
  if (function >= FirstNormalObjectId && !is_own_object(ProcedureRelationId, function)) {
    ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_FUNCTION),
            errmsg("constraint \"%s\" would call a function that is not part of hellpk",
                   static_cast<const char*>(constraint)),
            errhint("Drop or rename %s.", format_procedure_qualified(function)));
  }
  return walk_expression(node, refuse_other_functions, constraint);
}

void check_new_constraint(HeapTuple row) {
  auto* constraint = fields_of<Form_pg_constraint>(row);
  if (constraint->contype != CONSTRAINT_CHECK ||
      role_of(NameStr(constraint->conname)) == kCheckNames.size()) {
    return;
  }
  refuse_other_functions(expression_of_check(row), NameStr(constraint->conname));
}

// This runs under the statement's lock, and before any row is checked.
void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void* argument) {
  if (next_hook != nullptr) next_hook(access, catalog, object, part, argument);
  if (access == OAT_POST_CREATE && catalog == ConstraintRelationId) {
    scan_catalog(
        ConstraintRelationId, ConstraintOidIndexId, Anum_pg_constraint_oid, object,
        [](HeapTuple row) { check_new_constraint(row); }, SnapshotSelf);
  }
}

}  // namespace

void install_overload_check() {
  next_hook = object_access_hook;
  object_access_hook = on_object_access;
}

}  // namespace hellpk::pg

#include "pg/common/privileges.h"

#include "pg/common/compat.h"

extern "C" {
#include <catalog/objectaddress.h>
#include <miscadmin.h>
#include <utils/lsyscache.h>
#include <utils/rls.h>
}

namespace hellpk::pg {
namespace {

void deny(AclResult reason, Oid relation) {
  aclcheck_error(reason, get_relkind_objtype(get_rel_relkind(relation)), get_rel_name(relation));
}

}  // namespace

void require_read_of_all_rows(Oid table) {
  const AclResult access = pg_class_aclcheck(table, GetUserId(), ACL_SELECT);
  if (access != ACLCHECK_OK) deny(access, table);
  if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("row-level security hides rows of table \"%s\"", get_rel_name(table)),
            errdetail("The answer would depend on rows that the current role may not see."),
            errhint("Use a role that bypasses row-level security."));
  }
}

void require_ownership(Oid relation) {
  if (!owns_relation(relation, GetUserId())) deny(ACLCHECK_NOT_OWNER, relation);
}

}  // namespace hellpk::pg

HELLPK_FUNCTION(hellpk_require_read) {
  hellpk::pg::require_read_of_all_rows(PG_GETARG_OID(0));
  PG_RETURN_VOID();
}

HELLPK_FUNCTION(hellpk_require_ownership) {
  hellpk::pg::require_ownership(PG_GETARG_OID(0));
  PG_RETURN_VOID();
}

#include "pg/base/privileges.h"

#include "pg/base/compat.h"

extern "C" {
#include <catalog/objectaddress.h>
#include <catalog/pg_authid.h>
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

void require_usage_of_schema(Oid relation) {
  const Oid schema = get_rel_namespace(relation);
  const AclResult access = usage_permission(schema, GetUserId());
  if (access != ACLCHECK_OK) aclcheck_error(access, OBJECT_SCHEMA, get_namespace_name(schema));
}

void require_read_of_all_rows(Oid table) {
  const AclResult access = pg_class_aclcheck(table, GetUserId(), ACL_SELECT);
  if (access != ACLCHECK_OK) deny(access, table);
  require_usage_of_schema(table);
  if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("row-level security hides rows of table \"%s\"", get_rel_name(table)),
            errdetail("The answer would depend on rows that the current role may not see."),
            errhint("Use a role that bypasses row-level security."));
  }
}

// pg_monitor has this role, which may also run pgstattuple.
void require_right_to_monitor(Oid table) {
  if (!has_privs_of_role(GetUserId(), ROLE_PG_STAT_SCAN_TABLES)) require_read_of_all_rows(table);
}

bool may_read_all_rows(Oid table) {
  return pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
         usage_permission(get_rel_namespace(table), GetUserId()) == ACLCHECK_OK &&
         check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

void require_ownership(Oid relation) {
  if (!owns_relation(relation, GetUserId())) deny(ACLCHECK_NOT_OWNER, relation);
}

void refuse_user_code(Oid table, const char* what) {
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("must be owner of table %s to use %s", get_rel_name(table), what),
          errdetail("That runs user-defined code with the owner's rights."),
          errhint("The owner can offer the call in a SECURITY DEFINER function."));
}

// After an error, the abort of the (sub)transaction restores the role and the settings.
void run_as_owner(Relation table, Callback<void()> body) {
  Oid caller = InvalidOid;
  int restrictions = 0;
  GetUserIdAndSecContext(&caller, &restrictions);
  // A foreign key's action lifts FORCE ROW LEVEL SECURITY, which the owner's code must not inherit.
  SetUserIdAndSecContext(table->rd_rel->relowner,
                         (restrictions | SECURITY_RESTRICTED_OPERATION) & ~SECURITY_NOFORCE_RLS);
  const int level = NewGUCNestLevel();
  set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
                    GUC_ACTION_SAVE, true, 0, false);
  body();
  AtEOXact_GUC(false, level);
  SetUserIdAndSecContext(caller, restrictions);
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

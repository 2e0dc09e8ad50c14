// Finds a row whose key breaks one of attach's constraints. SQL could not: even a table's owner may
// be denied its rows, and yet must learn what VALIDATE CONSTRAINT would tell.
#include <algorithm>

#include "pg/attach/attachment.h"
#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/base/privileges.h"

extern "C" {
#include <access/table.h>
#include <access/tableam.h>
#include <catalog/pg_inherits.h>
#include <executor/executor.h>
#include <miscadmin.h>
#include <utils/acl.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rls.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg {
namespace {

const char* text_in(TupleTableSlot* row, AttrNumber column) {
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(TupleDescAttr(row->tts_tupleDescriptor, column - 1)->atttypid, &output,
                    &is_varlena);
  return OidOutputFunctionCall(output, row->tts_values[column - 1]);
}

void check_row(Oid table, TupleTableSlot* row, const Link& link) {
  slot_getsomeattrs(row, std::max(link.key, link.column));
  if (row->tts_isnull[link.key - 1] || row->tts_isnull[link.column - 1] ||
      link.range_for(row->tts_values[link.column - 1], link.foreign_type)
          .contains(key_of(row->tts_values[link.key - 1]))) {
    return;
  }
  const bool may_read = pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
                        check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
  ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
          errmsg("table %s has rows whose key does not follow from column \"%s\"",
                 DatumGetCString(DirectFunctionCall1(regclassout, table)),
                 NameStr(TupleDescAttr(row->tts_tupleDescriptor, link.column - 1)->attname)),
          errdetail("%sOnce attached, such a row could not be updated.",
                    may_read ? psprintf("Key %s was not made for %s. ", text_in(row, link.key),
                                        quote_literal_cstr(text_in(row, link.column)))
                             : ""),
          errhint("Give those rows keys from hellpk_new(), or attach a new, empty key column."));
}

}  // namespace

HELLPK_FUNCTION(hellpk_refuse_misfits) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) PG_RETURN_VOID();
  require_ownership(PG_GETARG_OID(0));
  int64 rows_left = PG_ARGISNULL(2) ? INT64_MAX : PG_GETARG_INT32(2);
  ExprContext* per_row = CreateStandaloneExprContext();
  // The transaction's snapshot may be older than attach's lock.
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  for (const Oid member :
       Each<Oid>(find_all_inheritors(PG_GETARG_OID(0), AccessShareLock, nullptr))) {
    if (get_rel_relkind(member) != RELKIND_RELATION) continue;
    Relation table = table_open(member, NoLock);
    const Attachment attachment = attachment_of(table);
    const bool of_family = namestrcmp(PG_GETARG_NAME(1), kCheckNames[kFamilyCheck]) == 0;
    const Link* link = attachment.attached_link(of_family ? Kinship::kFamily : Kinship::kParent);
    if (link != nullptr && link->column != InvalidAttrNumber && !RELATION_IS_OTHER_TEMP(table)) {
      TupleTableSlot* row = table_slot_create(table, nullptr);
      TableScanDesc scan = table_beginscan(table, snapshot, 0, nullptr);
      for (; rows_left > 0 && table_scan_getnextslot(scan, ForwardScanDirection, row);
           --rows_left) {
        ResetExprContext(per_row);
        in_context(per_row->ecxt_per_tuple_memory,
                   [&] { check_row(PG_GETARG_OID(0), row, *link); });
      }
      table_endscan(scan);
      ExecDropSingleTupleTableSlot(row);
    }
    table_close(table, NoLock);
  }
  UnregisterSnapshot(snapshot);
  PG_RETURN_VOID();
}

}  // namespace hellpk::pg

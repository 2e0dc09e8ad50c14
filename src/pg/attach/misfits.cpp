// Finds the rows whose key does not follow from their parent or family. SQL could not: even a
// table's owner may be denied its rows, and yet must learn what VALIDATE CONSTRAINT would tell.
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

bool has_value(const TupleTableSlot* row, AttrNumber column) {
  return column != InvalidAttrNumber && !row->tts_isnull[column - 1];
}

bool breaks(const TupleTableSlot* row, const Link& link) {
  if (!has_value(row, link.key)) return false;
  const bool related = has_value(row, link.column);
  const Key relative =
      related ? link.relative(row->tts_values[link.column - 1], link.foreign_type) : Key{};
  return !fits(link.format, link.kinship, key_of(row->tts_values[link.key - 1]),
               related ? &relative : nullptr);
}

// Visits a table's own rows, with the link's columns unpacked, until `visit` returns false.
void scan_rows(Oid id, Kinship kinship, Callback<bool(TupleTableSlot*, const Link&)> visit) {
  Relation table = table_open(id, AccessShareLock);
  const Attachment attachment = attachment_of(table);
  const Link* link = attachment.attached_link(kinship);
  if (link != nullptr && !link->holds && table->rd_rel->relkind == RELKIND_RELATION &&
      !RELATION_IS_OTHER_TEMP(table)) {
    ExprContext* per_row = CreateStandaloneExprContext();
    TupleTableSlot* row = table_slot_create(table, nullptr);
    // The transaction's snapshot may be older than attach's lock.
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    TableScanDesc scan = table_beginscan(table, snapshot, 0, nullptr);
    for (bool more = true; more && table_scan_getnextslot(scan, ForwardScanDirection, row);) {
      slot_getsomeattrs(row, std::max(link->key, link->column));
      ResetExprContext(per_row);
      more = in_context(per_row->ecxt_per_tuple_memory, [&] { return visit(row, *link); });
    }
    table_endscan(scan);
    UnregisterSnapshot(snapshot);
    ExecDropSingleTupleTableSlot(row);
    FreeExprContext(per_row, true);
  }
  table_close(table, NoLock);
}

const char* text_in(TupleTableSlot* row, AttrNumber column) {
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(TupleDescAttr(row->tts_tupleDescriptor, column - 1)->atttypid, &output,
                    &is_varlena);
  return OidOutputFunctionCall(output, row->tts_values[column - 1]);
}

[[noreturn]] void refuse(Oid table, TupleTableSlot* row, const Link& link) {
  const char* name = DatumGetCString(DirectFunctionCall1(regclassout, table));
  const auto name_of = [&](AttrNumber column) {
    return NameStr(TupleDescAttr(row->tts_tupleDescriptor, column - 1)->attname);
  };
  if (!key_of(row->tts_values[link.key - 1]).is_of(link.format)) {
    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
            errmsg("key column \"%s\" of table %s holds UUIDs that hellpk did not make",
                   name_of(link.key), name),
            errdetail("Once attached, such a row could not be updated."),
            errhint("To keep these keys and still keep each parent's rows together, use "
                    "hellpk_cluster()."));
  }
  const bool may_read = pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
                        check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
  ereport(
      ERROR, errcode(ERRCODE_CHECK_VIOLATION),
      errmsg("table %s has rows whose key does not follow from column \"%s\"", name,
             name_of(link.column)),
      errdetail("%sOnce attached, such a row could not be updated.",
                may_read ? psprintf("Key %s was not made for %s. ", text_in(row, link.key),
                                    quote_literal_cstr(text_in(row, link.column)))
                         : ""),
      errhint(
          "Give those rows keys from %s(), or attach a new, empty key column. To keep the keys, "
          "use hellpk_cluster().",
          link.format == Format::kUuid ? "hellpk_uuid" : "hellpk_new"));
}

}  // namespace

HELLPK_FUNCTION(hellpk_refuse_misfits) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) PG_RETURN_VOID();
  const Oid table = PG_GETARG_OID(0);
  require_ownership(table);
  const bool of_family = role_of(NameStr(*PG_GETARG_NAME(1))) == kFamilyCheck;
  int64 rows_left = PG_ARGISNULL(2) ? INT64_MAX : PG_GETARG_INT32(2);
  for (const Oid member : Each<Oid>(find_all_inheritors(table, AccessShareLock, nullptr))) {
    scan_rows(member, of_family ? Kinship::kFamily : Kinship::kParent,
              [&](TupleTableSlot* row, const Link& link) {
                if (breaks(row, link)) refuse(table, row, link);
                return --rows_left > 0;
              });
  }
  PG_RETURN_VOID();
}

// The rows that sorting by key would not put beside their siblings.
HELLPK_FUNCTION(hellpk_stray_rows) {
  require_read_of_all_rows(PG_GETARG_OID(0));
  int64 count = 0;
  scan_rows(PG_GETARG_OID(0), Kinship::kParent, [&](TupleTableSlot* row, const Link& link) {
    count += has_value(row, link.column) && (!has_value(row, link.key) || breaks(row, link));
    return true;
  });
  PG_RETURN_INT64(count);
}

}  // namespace hellpk::pg

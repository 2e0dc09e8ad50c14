#include <initializer_list>

#include "pg/attach/attachment.h"

#include "pg/common/compat.h"
#include "pg/key/generate.h"

extern "C" {
#include <access/genam.h>
#include <access/htup_details.h>
#include <access/stratnum.h>
#include <access/sysattr.h>
#include <access/table.h>
#include <access/xact.h>
#include <catalog/pg_am.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <commands/defrem.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <utils/builtins.h>
#include <utils/fmgroids.h>
#include <utils/hsearch.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/partcache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
#include <utils/syscache.h>

Datum hellpk_check_parent(FunctionCallInfo);
Datum hellpk_check_family(FunctionCallInfo);
Datum hellpk_stamped_by(FunctionCallInfo);
}

namespace hellpk::pg {
namespace {

// By address, which holds in any schema and which a user's function cannot imitate.
PGFunction address_of(Oid function) {
  FmgrInfo info;
  fmgr_info(function, &info);
  return info.fn_addr;
}

KeyCatalog look_up_catalog(Oid schema) {
  const auto function = [&](const char* name, std::initializer_list<Oid> arguments) {
    const Oid found = GetSysCacheOid3(
        PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
        PointerGetDatum(buildoidvector(arguments.begin(), arguments.size())), schema);
    if (!OidIsValid(found)) elog(ERROR, "function %s of extension hellpk is missing", name);
    return found;
  };
  const Oid type =
      GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("hellpk"), schema);
  const Oid family = get_opclass_family(GetDefaultOpClass(type, BTREE_AM_OID));
  return {type,
          family,
          get_opfamily_member(family, type, type, BTGreaterEqualStrategyNumber),
          get_opfamily_member(family, type, type, BTLessEqualStrategyNumber),
          function("hellpk_from_key", {INT8OID, INT4OID}),
          function("hellpk_from_key", {UUIDOID, INT4OID}),
          function("hellpk_from_key", {TEXTOID, INT4OID}),
          function("_hellpk_first_child", {type}),
          function("_hellpk_last_child", {type}),
          function("_hellpk_first_in_family", {type}),
          function("_hellpk_last_in_family", {type})};
}

// The column that an argument is, through casts that keep its value.
const Var* column_in(const void* argument) {
  if (IsA(argument, RelabelType)) return column_in(static_cast<const RelabelType*>(argument)->arg);
  if (IsA(argument, FuncExpr)) {
    const auto* cast = static_cast<const FuncExpr*>(argument);
    const bool widens = cast->funcid == F_INT8_INT2 || cast->funcid == F_INT8_INT4;
    return widens ? column_in(linitial(cast->args)) : nullptr;
  }
  const auto* column = static_cast<const Var*>(argument);
  return IsA(column, Var) && column->varattno > 0 ? column : nullptr;
}

bool is_constant(const void* argument, bool null) {
  const auto* constant = static_cast<const Const*>(argument);
  return IsA(constant, Const) && constant->constisnull == null && constant->constvalue == 0;
}

// Fills in the link's column from the check's second argument, if that has a known form.
bool read_relative(const void* argument, const KeyCatalog& catalog, Link& link) {
  if (is_constant(argument, true)) return true;

  const auto* call = static_cast<const FuncExpr*>(argument);
  const bool foreign = IsA(call, FuncExpr) &&
                       (call->funcid == catalog.from_int8 || call->funcid == catalog.from_uuid ||
                        call->funcid == catalog.from_text) &&
                       is_constant(lsecond(call->args), false);
  const Var* column = column_in(foreign ? linitial(call->args) : argument);
  if (column == nullptr) return false;
  link.column = column->varattno;

  const Oid type = getBaseType(column->vartype);
  if (!foreign) return type == catalog.type;
  link.foreign_type = type == VARCHAROID ? TEXTOID : type;
  if (call->funcid == catalog.from_int8)
    return type == INT2OID || type == INT4OID || type == INT8OID;
  return link.foreign_type == (call->funcid == catalog.from_uuid ? UUIDOID : TEXTOID);
}

Moment moment_of(HeapTuple row) {
  const TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);
  return {writer, TransactionIdIsCurrentTransactionId(writer) ? HeapTupleHeaderGetCmin(row->t_data)
                                                              : InvalidCommandId};
}

// A NULL key passes the check, so the link holds only where the key cannot be NULL.
void read_validity(Relation table, HeapTuple constraint, Link& link) {
  HeapTuple not_null = validated_not_null(table, link.key);
  // One that is not enforced is never marked validated.
  link.holds = reinterpret_cast<Form_pg_constraint>(GETSTRUCT(constraint))->convalidated &&
               not_null != nullptr && table->rd_rel->relkind == RELKIND_RELATION;
  if (link.holds) link.holds_since = {moment_of(constraint), moment_of(not_null)};
}

void read_check(Relation table, HeapTuple constraint, TupleDesc descriptor, Attachment& result) {
  bool is_null = false;
  const Datum stored = heap_getattr(constraint, Anum_pg_constraint_conbin, descriptor, &is_null);
  auto* check = static_cast<FuncExpr*>(stringToNode(TextDatumGetCString(stored)));
  if (!IsA(check, FuncExpr)) return;
  const PGFunction address = address_of(check->funcid);
  if (address != hellpk_check_parent && address != hellpk_check_family &&
      address != hellpk_stamped_by) {
    return;
  }
  result.catalog = look_up_catalog(get_func_namespace(check->funcid));
  // Puts named and default arguments in their places.
  check =
      reinterpret_cast<FuncExpr*>(eval_const_expressions(nullptr, reinterpret_cast<Node*>(check)));
  const Var* key = IsA(check, FuncExpr) ? column_in(linitial(check->args)) : nullptr;
  if (key == nullptr || getBaseType(key->vartype) != result.catalog.type) return;

  if (address == hellpk_stamped_by) {
    if (const Var* time = column_in(lsecond(check->args))) {
      result.time_column = time->varattno;
      result.time_type = getBaseType(time->vartype);
    }
    return;
  }

  Link link{};
  link.kinship = address == hellpk_check_parent ? Kinship::kParent : Kinship::kFamily;
  link.key = key->varattno;
  link.made_by_attach =
      namestrcmp(&reinterpret_cast<Form_pg_constraint>(GETSTRUCT(constraint))->conname,
                 link.kinship == Kinship::kParent ? "hellpk_parent" : "hellpk_family") == 0;
  // The last two places are kept for attach's own links.
  const size_t room = Attachment::kMostLinks - (link.made_by_attach ? 0 : 2);
  if (result.link_count >= room || !read_relative(lsecond(check->args), result.catalog, link))
    return;
  read_validity(table, constraint, link);
  result.link_storage[result.link_count++] = link;
}

Oid find_key_index(Relation table, AttrNumber key, const KeyCatalog& catalog) {
  ListCell* cell = nullptr;
  foreach (cell, RelationGetIndexList(table)) {
    HeapTuple row = SearchSysCache1(INDEXRELID, lfirst_oid(cell));
    if (!HeapTupleIsValid(row)) continue;
    const auto* index = reinterpret_cast<Form_pg_index>(GETSTRUCT(row));
    const bool fits =
        index->indisvalid && index->indkey.values[0] == key &&
        heap_attisnull(row, Anum_pg_index_indpred, nullptr) &&
        get_opclass_family(get_index_column_opclass(lfirst_oid(cell), 1)) == catalog.btree_family;
    ReleaseSysCache(row);
    if (fits) return lfirst_oid(cell);
  }
  return InvalidOid;
}

bool is_partitioned_by(Relation table, AttrNumber key) {
  if (!table->rd_rel->relispartition) return false;
  Bitmapset* used = nullptr;
  pull_varattnos(reinterpret_cast<Node*>(RelationGetPartitionQual(table)), 1, &used);
  return bms_is_member(key - FirstLowInvalidHeapAttributeNumber, used);
}

Attachment read_attachment(Relation table) {
  Attachment result{};
  ScanKeyData of_table;
  ScanKeyInit(&of_table, Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
              RelationGetRelid(table));
  Relation constraints = table_open(ConstraintRelationId, AccessShareLock);
  SysScanDesc scan =
      systable_beginscan(constraints, ConstraintRelidTypidNameIndexId, true, nullptr, 1, &of_table);
  while (HeapTuple row = systable_getnext(scan)) {
    if (reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row))->contype == CONSTRAINT_CHECK) {
      read_check(table, row, RelationGetDescr(constraints), result);
    }
  }
  systable_endscan(scan);
  table_close(constraints, AccessShareLock);

  if (const Link* parent = result.attached_link(Kinship::kParent)) {
    result.key_index = find_key_index(table, parent->key, result.catalog);
    result.partitioned_by_key = is_partitioned_by(table, parent->key);
  }
  return result;
}

struct CacheEntry {
  Oid table;
  Attachment attachment;
};

HTAB* cache = nullptr;
uint64 invalidations = 0;

void forget(Datum, Oid table) {
  ++invalidations;
  if (OidIsValid(table)) {
    hash_search(cache, &table, HASH_REMOVE, nullptr);
    return;
  }
  HASH_SEQ_STATUS entries;
  hash_seq_init(&entries, cache);
  while (void* entry = hash_seq_search(&entries)) hash_search(cache, entry, HASH_REMOVE, nullptr);
}

// Replaces each transaction that every snapshot in the cluster sees, before its number can wrap.
void freeze_settled(Relation table, Attachment& attachment) {
  for (Link& link : std::span(attachment.link_storage).first(attachment.link_count)) {
    for (Moment& since : link.holds_since) {
      if (TransactionIdIsNormal(since.transaction) &&
          GlobalVisCheckRemovableXid(table, since.transaction)) {
        since.transaction = FrozenTransactionId;
      }
    }
  }
}

}  // namespace

Attachment attachment_of(Relation table) {
  if (cache == nullptr) {
    HASHCTL layout{};
    layout.keysize = sizeof(Oid);
    layout.entrysize = sizeof(CacheEntry);
    cache = hash_create("hellpk attachments", 16, &layout, HASH_ELEM | HASH_BLOBS);
    CacheRegisterRelcacheCallback(forget, 0);
  }
  const Oid id = RelationGetRelid(table);
  auto* entry = static_cast<CacheEntry*>(hash_search(cache, &id, HASH_FIND, nullptr));
  if (entry == nullptr) {
    const uint64 before = invalidations;
    const Attachment attachment = read_attachment(table);
    if (invalidations != before) return attachment;
    entry = static_cast<CacheEntry*>(hash_search(cache, &id, HASH_ENTER, nullptr));
    entry->attachment = attachment;
  }
  freeze_settled(table, entry->attachment);
  return entry->attachment;
}

Key relative_key(Datum value, Oid foreign_type) {
  return OidIsValid(foreign_type) ? foreign_root(value, foreign_type) : key_of(value);
}

}  // namespace hellpk::pg

#include "pg/attach/attachment.h"

#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/own_objects.h"
#include "pg/base/relation_cache.h"
#include "pg/key/generate.h"
#include "pg/module.h"

extern "C" {
#include <access/htup_details.h>
#include <access/reloptions.h>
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
#include <utils/lsyscache.h>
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

KeyCatalog look_up_catalog() {
  const Oid type = own_objects().key_type;
  const Oid family = get_opclass_family(GetDefaultOpClass(type, BTREE_AM_OID));
  return {type,
          family,
          get_opfamily_member(family, type, type, BTGreaterEqualStrategyNumber),
          get_opfamily_member(family, type, type, BTLessEqualStrategyNumber),
          own_function("hellpk_from_key", {INT8OID, INT4OID}),
          own_function("hellpk_from_key", {UUIDOID, INT4OID}),
          own_function("hellpk_from_key", {TEXTOID, INT4OID}),
          own_function("_hellpk_before_insert", {}),
          own_function("_hellpk_first_child", {type}),
          own_function("_hellpk_last_child", {type}),
          own_function("_hellpk_first_in_family", {type}),
          own_function("_hellpk_last_in_family", {type})};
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

// With named and default arguments in their places. Simplifying the call would do that too, but
// would run whatever functions of the table's owner it holds.
List* arguments_of(const FuncExpr* call) {
  HeapTuple function = SearchSysCache1(PROCOID, call->funcid);
  if (!HeapTupleIsValid(function)) elog(ERROR, "cache lookup failed for function %u", call->funcid);
  List* arguments = expand_function_arguments(call->args, false, call->funcresulttype, function);
  ReleaseSysCache(function);
  return arguments;
}

// Fills in the link's column from the check's second argument, if that has a known form.
bool read_relative(const void* argument, const KeyCatalog& catalog, Link& link) {
  if (is_constant(argument, true)) return true;

  const auto* call = static_cast<const FuncExpr*>(argument);
  const bool foreign = IsA(call, FuncExpr) &&
                       (call->funcid == catalog.from_int8 || call->funcid == catalog.from_uuid ||
                        call->funcid == catalog.from_text) &&
                       is_constant(lsecond(arguments_of(call)), false);
  const Var* column = column_in(foreign ? linitial(arguments_of(call)) : argument);
  if (column == nullptr) return false;
  link.column = column->varattno;

  const Oid type = getBaseType(column->vartype);
  if (!foreign) return type == catalog.type;
  link.foreign_type = type == VARCHAROID ? TEXTOID : type;
  if (call->funcid == catalog.from_int8)
    return type == INT2OID || type == INT4OID || type == INT8OID;
  return link.foreign_type == (call->funcid == catalog.from_uuid ? UUIDOID : TEXTOID);
}

Guarantee guarantee_in(HeapTuple row) {
  const TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);
  return {row->t_tableOid == ConstraintRelationId ? fields_of<Form_pg_constraint>(row)->oid
                                                  : InvalidOid,
          writer,
          TransactionIdIsCurrentTransactionId(writer) ? HeapTupleHeaderGetCmin(row->t_data)
                                                      : InvalidCommandId};
}

// A NULL key passes the check, so the link holds only where the key cannot be NULL.
void read_validity(Relation table, HeapTuple constraint, Link& link) {
  HeapTuple not_null = validated_not_null(table, link.key);
  // One that is not enforced is never marked validated.
  link.holds = fields_of<Form_pg_constraint>(constraint)->convalidated && not_null != nullptr &&
               table->rd_rel->relkind == RELKIND_RELATION;
  if (link.holds) link.guarantees = {guarantee_in(constraint), guarantee_in(not_null)};
}

void read_check(Relation table, HeapTuple constraint, Attachment& result) {
  bool is_null = false;
  const Datum stored = SysCacheGetAttr(CONSTROID, constraint, Anum_pg_constraint_conbin, &is_null);
  auto* check = static_cast<FuncExpr*>(stringToNode(TextDatumGetCString(stored)));
  if (!IsA(check, FuncExpr)) return;
  const PGFunction address = address_of(check->funcid);
  if (address != hellpk_check_parent && address != hellpk_check_family &&
      address != hellpk_stamped_by) {
    return;
  }
  if (!OidIsValid(result.catalog.type)) result.catalog = look_up_catalog();
  const List* arguments = arguments_of(check);
  const Var* key = column_in(linitial(arguments));
  if (key == nullptr || getBaseType(key->vartype) != result.catalog.type) return;

  if (address == hellpk_stamped_by) {
    // A change of the column's type can leave it inside a cast to the old one.
    const List* columns = pull_var_clause(static_cast<Node*>(lsecond(arguments)), 0);
    if (list_length(columns) == 1 && linitial_node(Var, columns)->varattno > 0) {
      result.time_column = linitial_node(Var, columns)->varattno;
      result.time_type = getBaseType(linitial_node(Var, columns)->vartype);
    }
    return;
  }

  Link link{};
  link.kinship = address == hellpk_check_parent ? Kinship::kParent : Kinship::kFamily;
  link.key = key->varattno;
  link.made_by_attach =
      namestrcmp(&fields_of<Form_pg_constraint>(constraint)->conname,
                 link.kinship == Kinship::kParent ? "hellpk_parent" : "hellpk_family") == 0;
  // The last two places are kept for attach's own links.
  const size_t room = Attachment::kMostLinks - (link.made_by_attach ? 0 : 2);
  if (result.link_count >= room || !read_relative(lsecond(arguments), result.catalog, link)) return;
  read_validity(table, constraint, link);
  result.link_storage[result.link_count++] = link;
}

Oid find_key_index(Relation table, AttrNumber key, const KeyCatalog& catalog) {
  ListCell* cell = nullptr;
  foreach (cell, RelationGetIndexList(table)) {
    HeapTuple row = SearchSysCache1(INDEXRELID, lfirst_oid(cell));
    if (!HeapTupleIsValid(row)) continue;
    const auto* index = fields_of<Form_pg_index>(row);
    const bool fits =
        index->indisvalid && index->indkey.values[0] == key &&
        heap_attisnull(row, Anum_pg_index_indpred, nullptr) &&
        get_opclass_family(get_index_column_opclass(lfirst_oid(cell), 1)) == catalog.btree_family;
    ReleaseSysCache(row);
    if (fits) return lfirst_oid(cell);
  }
  return InvalidOid;
}

bool has_own_fillfactor(Relation table) {
  HeapTuple row = SearchSysCache1(RELOID, RelationGetRelid(table));
  if (!HeapTupleIsValid(row))
    elog(ERROR, "cache lookup failed for relation %u", RelationGetRelid(table));
  bool is_null = false;
  const Datum stored = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);
  const List* options = is_null ? NIL : untransformRelOptions(stored);
  ReleaseSysCache(row);
  ListCell* cell = nullptr;
  foreach (cell, options) {
    if (strcmp(lfirst_node(DefElem, cell)->defname, "fillfactor") == 0) return true;
  }
  return false;
}

// A new partition inherits no storage parameter, but it does get the trigger and its arguments.
int find_fillfactor(Relation table, const KeyCatalog& catalog) {
  if (table->rd_rel->relkind != RELKIND_RELATION) return HEAP_DEFAULT_FILLFACTOR;
  if (table->rd_rel->relispartition && !has_own_fillfactor(table) && table->trigdesc != nullptr) {
    for (const Trigger& trigger :
         std::span(table->trigdesc->triggers, table->trigdesc->numtriggers)) {
      if (trigger.tgfoid != catalog.trigger || !trigger.tgisclone || trigger.tgnargs < 3) continue;
      const long given = strtol(trigger.tgargs[2], nullptr, 10);
      if (given >= HEAP_MIN_FILLFACTOR && given <= HEAP_DEFAULT_FILLFACTOR) return given;
    }
  }
  return RelationGetFillFactor(table, HEAP_DEFAULT_FILLFACTOR);
}

Attachment read_attachment(Relation table) {
  Attachment result{};
  scan_catalog(ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid,
               RelationGetRelid(table), [&](HeapTuple row) {
                 if (fields_of<Form_pg_constraint>(row)->contype == CONSTRAINT_CHECK) {
                   read_check(table, row, result);
                 }
               });

  if (const Link* parent = result.attached_link(Kinship::kParent)) {
    result.key_index = find_key_index(table, parent->key, result.catalog);
  }
  result.fillfactor = find_fillfactor(table, result.catalog);
  return result;
}

// Replaces each transaction that every snapshot in the cluster sees, before its number can wrap.
void freeze_settled(Relation table, Attachment& attachment) {
  for (Link& link : std::span(attachment.link_storage).first(attachment.link_count)) {
    for (Guarantee& since : link.guarantees) {
      if (TransactionIdIsNormal(since.transaction) &&
          GlobalVisCheckRemovableXid(table, since.transaction)) {
        since.transaction = FrozenTransactionId;
      }
    }
  }
}

}  // namespace

void install_attachment_cache() { RelationCache<Attachment>::install(); }

Attachment attachment_of(Relation table) {
  Attachment& attachment = RelationCache<Attachment>::get(RelationGetRelid(table),
                                                          [&] { return read_attachment(table); });
  freeze_settled(table, attachment);
  return attachment;
}

Key relative_key(Datum value, Oid foreign_type) {
  return OidIsValid(foreign_type) ? foreign_root(value, foreign_type) : key_of(value);
}

}  // namespace hellpk::pg

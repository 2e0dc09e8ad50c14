#include "pg/attach/attachment.h"

#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/base/relation_cache.h"
#include "pg/key/generate.h"
#include "pg/module.h"

extern "C" {
#include <access/xact.h>
#include <catalog/pg_am.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_trigger.h>
#include <catalog/pg_type.h>
#include <commands/defrem.h>
#include <optimizer/optimizer.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace hellpk::pg {
namespace {

// Empty for any function but ours, whatever its name and its schema.
std::string_view own_name_of(Oid function) {
  const bool ours = function >= FirstNormalObjectId && is_own_object(ProcedureRelationId, function);
  const char* name = ours ? get_func_name(function) : nullptr;
  return name != nullptr ? name : "";
}

const char* stem_of(Format format) { return format == Format::kUuid ? "hellpk_uuid" : "hellpk"; }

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
  return expand_function_arguments(call->args, false, call->funcresulttype,
                                   cached_row(PROCOID, call->funcid));
}

// Fills in the link's column from the check's second argument, if that has a known form.
bool read_relative(const void* argument, Link& link) {
  if (is_constant(argument, true)) return true;
  const auto* call = static_cast<const FuncExpr*>(argument);
  const List* arguments = IsA(call, FuncExpr) ? arguments_of(call) : NIL;
  const bool foreign = list_length(arguments) == 2 && is_constant(lsecond(arguments), false);
  const Var* column = column_in(foreign ? linitial(arguments) : argument);
  if (column == nullptr) return false;
  link.column = column->varattno;

  const Oid type = getBaseType(column->vartype);
  if (!foreign) return type == link.key_type;
  link.foreign_type = type == VARCHAROID ? TEXTOID : type;
  link.from_key = call->funcid;
  const Oid hashed = type == INT2OID || type == INT4OID ? INT8OID : link.foreign_type;
  return (hashed == INT8OID || hashed == UUIDOID || hashed == TEXTOID) &&
         call->funcid ==
             own_function(psprintf("%s_from_key", stem_of(link.format)), {hashed, INT4OID});
}

// A constraint has called one of the format's functions, so the catalog is new enough for the rest.
void look_up_bounds(Link& link) {
  const Oid type = link.key_type;
  link.btree_family = get_opclass_family(GetDefaultOpClass(type, BTREE_AM_OID));
  link.at_least = get_opfamily_member(link.btree_family, type, type, BTGreaterEqualStrategyNumber);
  link.at_most = get_opfamily_member(link.btree_family, type, type, BTLessEqualStrategyNumber);
  const char* range = link.kinship == Kinship::kParent ? "child" : "in_family";
  link.first = own_function(psprintf("_%s_first_%s", stem_of(link.format), range), {type});
  link.last = own_function(psprintf("_%s_last_%s", stem_of(link.format), range), {type});
}

Guarantee guarantee_in(HeapTuple row) {
  const TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);
  return {row->t_tableOid == ConstraintRelationId ? fields_of<Form_pg_constraint>(row)->oid
                                                  : InvalidOid,
          writer,
          TransactionIdIsCurrentTransactionId(writer) ? HeapTupleHeaderGetCmin(row->t_data)
                                                      : InvalidCommandId};
}

// The first two columns that an expression names: for our checks, the key and then the other.
NamedCheck columns_in(Node* expression) {
  NamedCheck found{};
  for (const Var* column : Each<Var*>(pull_var_clause(expression, 0))) {
    if (found.key == InvalidAttrNumber) found.key = column->varattno;
    if (found.column == InvalidAttrNumber && column->varattno != found.key)
      found.column = column->varattno;
  }
  return found;
}

void read_check(HeapTuple row, Attachment& result) {
  const auto* constraint = fields_of<Form_pg_constraint>(row);
  if (constraint->contype != CONSTRAINT_CHECK) return;
  Node* check = expression_of_check(row);
  const size_t role = role_of(NameStr(constraint->conname));
  if (role < kCheckNames.size()) {
    result.checks[role] = columns_in(check);
    result.checks[role].validated = constraint->convalidated;
  }

  if (!IsA(check, FuncExpr)) return;
  const std::string_view function = own_name_of(castNode(FuncExpr, check)->funcid);
  if (function == "_hellpk_stamped_by" && role == kTimeCheck) result.checks[role].understood = true;
  if (!function.ends_with("_check_parent") && !function.ends_with("_check_family")) return;

  Link link{};
  link.format = function.starts_with(stem_of(Format::kUuid)) ? Format::kUuid : Format::kHellpk;
  link.key_type = link.format == Format::kUuid ? UUIDOID : own_objects().key_type;
  link.kinship = function.ends_with("parent") ? Kinship::kParent : Kinship::kFamily;
  const List* arguments = arguments_of(castNode(FuncExpr, check));
  const Var* key = column_in(linitial(arguments));
  if (key == nullptr || getBaseType(key->vartype) != link.key_type) return;
  link.key = key->varattno;
  link.made_by_attach = role == (link.kinship == Kinship::kParent ? kParentCheck : kFamilyCheck);
  // The last two places are kept for attach's own links.
  const size_t room = Attachment::kMostLinks - (link.made_by_attach ? 0 : 2);
  if (result.link_count >= room || !read_relative(lsecond(arguments), link)) return;
  look_up_bounds(link);
  // One that is not enforced is never marked validated.
  if (constraint->convalidated) link.guarantees[0] = guarantee_in(row);
  if (link.made_by_attach)
    result.checks[role] = {link.key, link.column, constraint->convalidated, true};
  result.link_storage[result.link_count++] = link;
}

// Its arguments are the domain digit, whether to place rows, and the fillfactor that attach set.
std::optional<InsertTrigger> read_trigger(HeapTuple row) {
  const auto* trigger = fields_of<Form_pg_trigger>(row);
  if (trigger->tgisinternal || trigger->tgnargs < 2 || !OidIsValid(own_objects().extension) ||
      trigger->tgfoid != own_function("_hellpk_before_insert", {})) {
    return std::nullopt;
  }
  Relation catalog = table_open(TriggerRelationId, NoLock);
  bool is_null = false;
  const Datum arguments = heap_getattr(row, Anum_pg_trigger_tgargs, catalog->rd_att, &is_null);
  table_close(catalog, NoLock);
  const char* domain = VARDATA_ANY(DatumGetByteaPP(arguments));
  const char* placement = domain + strlen(domain) + 1;
  const char* fillfactor = trigger->tgnargs > 2 ? placement + strlen(placement) + 1 : "";
  const auto number = [](const char* text) { return static_cast<int>(strtol(text, nullptr, 10)); };
  return InsertTrigger{trigger->tgname, OidIsValid(trigger->tgparentid), number(domain),
                       strcmp(placement, "true") == 0, number(fillfactor)};
}

Oid find_key_index(Relation table, const Link& link) {
  for (const Oid id : Each<Oid>(RelationGetIndexList(table))) {
    HeapTuple row = SearchSysCacheCopy1(INDEXRELID, id);
    if (row != nullptr && fields_of<Form_pg_index>(row)->indisvalid &&
        fields_of<Form_pg_index>(row)->indkey.values[0] == link.key &&
        heap_attisnull(row, Anum_pg_index_indpred, nullptr) &&
        get_opclass_family(get_index_column_opclass(id, 1)) == link.btree_family) {
      return id;
    }
  }
  return InvalidOid;
}

template <Format kFormat>
uint64 prefix_of(Datum key) {
  return key_of(key).field(0, prefix_bits(kFormat));
}

Layout layout_for(Relation table, const Attachment& attachment) {
  Layout layout{};
  layout.prefix_of = prefix_of<Format::kHellpk>;
  const NamedCheck& check = attachment.checks[kParentCheck];
  if (check.column != InvalidAttrNumber) layout.parent.add(check.column);
  if (const Link* parent = attachment.attached_link(Kinship::kParent)) {
    layout.index = find_key_index(table, *parent);
    layout.position.add(parent->key);
    if (parent->format == Format::kUuid) layout.prefix_of = prefix_of<Format::kUuid>;
  }
  layout.fillfactor = effective_fillfactor(RelationGetRelid(table),
                                           attachment.trigger ? attachment.trigger->fillfactor : 0);
  return layout;
}

Attachment read_locked(Relation table) {
  Attachment result = read_attachment(RelationGetRelid(table));
  for (Link& link : std::span(result.link_storage).first(result.link_count)) {
    // A NULL key passes the check, so the link holds only where the key cannot be NULL.
    HeapTuple not_null = validated_not_null(table, link.key);
    link.holds = OidIsValid(link.guarantees[0].constraint) && not_null != nullptr &&
                 table->rd_rel->relkind == RELKIND_RELATION;
    if (link.holds) link.guarantees[1] = guarantee_in(not_null);
  }
  result.layout = layout_for(table, result);
  return result;
}

// Replaces each transaction that every snapshot in the cluster sees, before its number can wrap.
void freeze_settled(Relation table, Attachment& attachment) {
  // The server has a horizon only for a table with rows. With none, it uses the oldest.
  Relation heap = table->rd_rel->relkind == RELKIND_RELATION ? table : nullptr;
  for (Link& link : std::span(attachment.link_storage).first(attachment.link_count)) {
    for (Guarantee& since : link.guarantees) {
      if (TransactionIdIsNormal(since.transaction) &&
          GlobalVisCheckRemovableXid(heap, since.transaction)) {
        since.transaction = FrozenTransactionId;
      }
    }
  }
}

}  // namespace

void install_attachment_cache() { RelationCache<Attachment>::install(); }

Node* expression_of_check(HeapTuple row) {
  bool is_null = false;
  const Datum stored = SysCacheGetAttr(CONSTROID, row, Anum_pg_constraint_conbin, &is_null);
  return static_cast<Node*>(stringToNode(TextDatumGetCString(stored)));
}

Attachment read_attachment(Oid table) {
  Attachment result{};
  scan_catalog(ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid,
               table, [&](HeapTuple row) { read_check(row, result); });
  // They come in order of name, as they fire.
  scan_catalog(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, table,
               [&](HeapTuple row) {
                 if (!result.trigger) result.trigger = read_trigger(row);
               });
  return result;
}

Attachment attachment_of(Relation table) {
  Attachment& attachment =
      RelationCache<Attachment>::get(RelationGetRelid(table), [&] { return read_locked(table); });
  freeze_settled(table, attachment);
  return attachment;
}

Key Link::relative(Datum value, Oid type) const {
  return OidIsValid(foreign_type) ? foreign_root(format, value, type) : key_of(value);
}

}  // namespace hellpk::pg

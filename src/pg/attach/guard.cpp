// Keeps an attached table whole through ALTER TABLE. Migration tools drop the constraints that they
// do not know; without ours, inserts would fail and tests of the parent would read every row.
#include <algorithm>

#include "pg/attach/attachment.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_type.h>
#include <commands/event_trigger.h>
#include <miscadmin.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {
namespace {

bool is_our_check(const char* name, const Attachment& attachment) {
  const size_t role = role_of(name);
  return role < kCheckNames.size() && attachment.checks[role].key != InvalidAttrNumber;
}

bool adds_constraint(const List* commands, const char* name) {
  for (const AlterTableCmd* command : Each<AlterTableCmd*>(commands)) {
    if (command->subtype != AT_AddConstraint) continue;
    const char* added = castNode(Constraint, command->def)->conname;
    if (added != nullptr && strcmp(added, name) == 0) return true;
  }
  return false;
}

[[noreturn]] void refuse_loss(const char* what, const char* name, Oid table, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
          errmsg("cannot %s \"%s\" of attached table \"%s\"", what, name, get_rel_name(table)),
          errdetail("New keys and key ranges depend on it."), errhint("%s", hint));
}

void check_drop(const AlterTableCmd& command, const List* commands, Oid table) {
  if (command.subtype != AT_DropConstraint && command.subtype != AT_DropColumn) return;
  const Attachment attachment = read_attachment(table);
  // Detach and pg_restore --clean drop the trigger first.
  if (!attachment.trigger) return;
  if (command.subtype == AT_DropColumn) {
    const AttrNumber column = get_attnum(table, command.name);
    const NamedCheck& check = attachment.checks[kParentCheck];
    if (column != InvalidAttrNumber && (column == check.key || column == check.column))
      refuse_loss("drop column", command.name, table, "Call hellpk_detach() first.");
  } else if (is_our_check(command.name, attachment) && !adds_constraint(commands, command.name)) {
    refuse_loss("drop constraint", command.name, table,
                "If a migration tool sent this, declare the constraint in its schema. "
                "Otherwise call hellpk_detach().");
  }
}

// The trigger fills only NULL keys. Attach allows a default only where any hellpk will do.
void check_default(const AlterTableCmd& command, Oid table) {
  if (command.subtype != AT_ColumnDefault || command.def == nullptr ||
      (IsA(command.def, A_Const) && castNode(A_Const, command.def)->isnull)) {
    return;
  }
  const Attachment attachment = read_attachment(table);
  const Link* link = attachment.attached_link(Kinship::kParent);
  if (!attachment.trigger || link == nullptr || link->key != get_attnum(table, command.name))
    return;
  if (link->format == Format::kUuid || link->column != InvalidAttrNumber ||
      attachment.checks[kTimeCheck].key != InvalidAttrNumber) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
            errmsg("key column \"%s\" of attached table \"%s\" cannot have a default", command.name,
                   get_rel_name(table)),
            errdetail("Its keys would not be made for their rows."),
            errhint("If a migration tool sent this, declare the key without a default. Otherwise "
                    "call hellpk_detach() first."));
  }
}

// A column's new type can leave a constraint in a form that the trigger cannot use. Attaching again
// rewrites it, or else refuses the type, which undoes the change.
void attach_again_if_needed(Oid table) {
  const Attachment attachment = read_attachment(table);
  const auto is_usable = [](const NamedCheck& check) {
    return check.key == InvalidAttrNumber || check.understood;
  };
  if (!attachment.trigger || attachment.trigger->inherited ||
      std::ranges::all_of(attachment.checks, is_usable)) {
    return;
  }
  // Only the table, the fillfactor and the placement are given, so that nothing else changes.
  constexpr int kArguments = 9;
  FmgrInfo attach;
  fmgr_info(own_function("hellpk_attach", {REGCLASSOID, NAMEOID, NAMEOID, INT4OID, NAMEOID, NAMEOID,
                                           INT4OID, BOOLOID, BOOLOID}),
            &attach);
  auto* call = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(kArguments)));
  InitFunctionCallInfoData(*call, &attach, kArguments, InvalidOid, nullptr, nullptr);
  std::fill_n(call->args, kArguments, NullableDatum{0, true});
  call->args[0] = {ObjectIdGetDatum(table), false};
  call->args[6] = {Int32GetDatum(-1), false};
  call->args[7] = {BoolGetDatum(attachment.trigger->placement), false};
  FunctionCallInvoke(call);
}

// The tables that a statement will change; none if the server is about to refuse it anyway.
List* tables_of(const RangeVar* name) {
  const Oid table = RangeVarGetRelid(name, NoLock, true);
  if (!OidIsValid(table) || !owns_relation(table, GetUserId())) return NIL;
  return name->inh ? find_all_inheritors(table, NoLock, nullptr) : list_make1_oid(table);
}

}  // namespace

// It takes no lock, since the statement's own would then be an upgrade, and could deadlock. For
// other statements it only loads the library, and with it the hook of overloads.cpp.
HELLPK_FUNCTION(hellpk_guard) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("function must be fired by an event trigger"));
  }
  const auto* event = reinterpret_cast<EventTriggerData*>(fcinfo->context);
  const bool before = strcmp(event->event, "ddl_command_start") == 0;
  Node* statement = event->parsetree;
  if (IsA(statement, AlterTableStmt)) {
    const AlterTableStmt* alter = castNode(AlterTableStmt, statement);
    for (const Oid table : Each<Oid>(tables_of(alter->relation))) {
      for (const AlterTableCmd* command : Each<AlterTableCmd*>(alter->cmds)) {
        if (before) {
          check_drop(*command, alter->cmds, table);
          check_default(*command, table);
        } else if (command->subtype == AT_AlterColumnType) {
          attach_again_if_needed(table);
        }
      }
    }
  } else if (before && IsA(statement, RenameStmt) &&
             castNode(RenameStmt, statement)->renameType == OBJECT_TABCONSTRAINT) {
    const RenameStmt* rename = castNode(RenameStmt, statement);
    for (const Oid table : Each<Oid>(tables_of(rename->relation))) {
      const Attachment attachment = read_attachment(table);
      if (attachment.trigger && is_our_check(rename->subname, attachment))
        refuse_loss("rename constraint", rename->subname, table, "Call hellpk_detach() first.");
    }
  }
  PG_RETURN_VOID();
}

}  // namespace hellpk::pg

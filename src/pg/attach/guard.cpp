// Refuses an ALTER TABLE that would break an attached table. Migration tools drop the constraints
// that they do not know; without ours, inserts would fail and tests of the parent would read every
// row.
#include <algorithm>

#include "pg/attach/attachment.h"
#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_proc.h>
#include <commands/event_trigger.h>
#include <miscadmin.h>
#include <utils/catcache.h>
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

// When a column changes its type, the server looks up a constraint's functions again by name, and
// runs them. Whoever may create in our schema could have one there that suits the new type better.
void refuse_overloads(Oid table) {
  for (const char* name :
       {"hellpk_check_parent", "hellpk_check_family", "hellpk_from_key", "hellpk_uuid_check_parent",
        "hellpk_uuid_check_family", "hellpk_uuid_from_key", "_hellpk_stamped_by"}) {
    CatCList* functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    for (int i = 0; i < functions->n_members; ++i) {
      const auto* function = fields_of<Form_pg_proc>(&functions->members[i]->tuple);
      if (function->pronamespace != own_objects().schema ||
          is_own_object(ProcedureRelationId, function->oid)) {
        continue;
      }
      ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_FUNCTION),
              errmsg("constraints of table \"%s\" could call a function that is not part of hellpk",
                     get_rel_name(table)),
              errhint("Drop the overloads of %s.", name));
    }
    ReleaseSysCacheList(functions);
  }
}

void check_command(const AlterTableCmd& command, const List* commands, Oid table) {
  if (command.subtype != AT_DropConstraint && command.subtype != AT_DropColumn &&
      command.subtype != AT_AlterColumnType) {
    return;
  }
  const Attachment attachment = read_attachment(table);
  if (command.subtype == AT_DropConstraint) {
    // Detach and pg_restore --clean drop the trigger first.
    if (attachment.trigger && is_our_check(command.name, attachment) &&
        !adds_constraint(commands, command.name)) {
      refuse_loss("drop constraint", command.name, table,
                  "If a migration tool sent this, declare the constraint in its schema. "
                  "Otherwise call hellpk_detach().");
    }
    return;
  }
  const AttrNumber column = get_attnum(table, command.name);
  const auto names_column = [&](const NamedCheck& check) {
    return column != InvalidAttrNumber && (check.key == column || check.column == column);
  };
  if (command.subtype == AT_AlterColumnType) {
    if (std::ranges::any_of(attachment.checks, names_column)) refuse_overloads(table);
  } else if (attachment.trigger && names_column(attachment.checks[kParentCheck])) {
    refuse_loss("drop column", command.name, table, "Call hellpk_detach() first.");
  }
}

// The tables that a statement will change; none if the server is about to refuse it anyway.
List* tables_of(const RangeVar* name) {
  const Oid table = RangeVarGetRelid(name, NoLock, true);
  if (!OidIsValid(table) || !owns_relation(table, GetUserId())) return NIL;
  return name->inh ? find_all_inheritors(table, NoLock, nullptr) : list_make1_oid(table);
}

}  // namespace

// It takes no lock, since the statement's own would then be an upgrade, and could deadlock.
HELLPK_FUNCTION(hellpk_guard) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) elog(ERROR, "function must be fired by an event trigger");
  Node* statement = reinterpret_cast<EventTriggerData*>(fcinfo->context)->parsetree;
  if (IsA(statement, AlterTableStmt)) {
    const AlterTableStmt* alter = castNode(AlterTableStmt, statement);
    for (const Oid table : Each<Oid>(tables_of(alter->relation))) {
      for (const AlterTableCmd* command : Each<AlterTableCmd*>(alter->cmds))
        check_command(*command, alter->cmds, table);
    }
  } else if (IsA(statement, RenameStmt) &&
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

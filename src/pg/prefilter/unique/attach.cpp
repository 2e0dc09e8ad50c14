// Checks the rows of a table that becomes a partition, when the server copies the trigger to it.
// The library is loaded by then: the server has just opened the parent's indexes.

#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/registry.h"
#include "pg/module.h"
#include "pg/prefilter/unique/checker.h"
#include "pg/prefilter/unique/trigger.h"

extern "C" {
#include <access/xact.h>
#include <catalog/objectaccess.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_trigger.h>
#include <miscadmin.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::prefilter {
namespace {

object_access_hook_type next_access_hook;

// The tables that the running CREATE TRIGGER has yet to reach. prefilter_add_unique has checked
// their rows, or else they are being restored from a dump, perhaps ahead of their indexes.
struct Pending {
  Oid index;
  List* tables;
};

struct NewTrigger {
  Oid table;
  bool is_copy;
  std::optional<GlobalIndex> index;
};

NewTrigger read_trigger(Oid oid) {
  NewTrigger trigger{};
  const auto read = [&](HeapTuple row) {
    const auto* fields = fields_of<Form_pg_trigger>(row);
    if (!is_unique_trigger_function(fields->tgfoid)) return;
    Relation catalog = table_open(TriggerRelationId, NoLock);
    bool is_null;
    const Datum when =
        heap_getattr(row, Anum_pg_trigger_tgqual, RelationGetDescr(catalog), &is_null);
    trigger = {fields->tgrelid, OidIsValid(fields->tgparentid),
               index_named_in(is_null ? nullptr : TextDatumGetCString(when))};
    table_close(catalog, NoLock);
  };
  scan_catalog(TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid, oid, read, SnapshotSelf);
  return trigger;
}

bool was_pending(const GlobalIndex& index, Oid table) {
  Pending* pending = Registry<Pending>::find([&](const Pending& candidate) {
    return candidate.index == index.oid && list_member_oid(candidate.tables, table);
  });
  if (pending != nullptr) pending->tables = list_delete_oid(pending->tables, table);
  return pending != nullptr;
}

// Other writers cannot see the partition before the commit, so their checks must wait for that. An
// empty partition is no exception, since this transaction may go on to fill it.
void check_new_partition(const GlobalIndex& index, Oid table) {
  CommandCounterIncrement();
  Checker checker(index, nullptr);
  if (!checker.covers(table)) return checker.finish();
  require_checkable(Partition::of(table, index), index);
  hold_off_checks(index.oid);
  checker.finish();

  // Another ATTACH may have committed while this one waited.
  checker = Checker(index, nullptr);
  checker.add_partition(table, nullptr);
  checker.finish();
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column,
                      void* argument) {
  if (next_access_hook != nullptr) next_access_hook(access, catalog, object, column, argument);
  if (access != OAT_POST_CREATE || catalog != TriggerRelationId || IsBinaryUpgrade) return;
  const NewTrigger trigger = read_trigger(object);
  if (!trigger.index) return;
  if (!trigger.is_copy) {
    in_context(CurTransactionContext, [&] {
      Registry<Pending>::add(
          {trigger.index->oid, find_all_inheritors(trigger.table, NoLock, nullptr)});
    });
  }
  if (!was_pending(*trigger.index, trigger.table))
    check_new_partition(*trigger.index, trigger.table);
}

}  // namespace

void install_attach_check() {
  next_access_hook = object_access_hook;
  object_access_hook = on_object_access;
}

}  // namespace hellpk::pg::prefilter

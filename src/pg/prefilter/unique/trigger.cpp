#include "pg/prefilter/unique/trigger.h"

#include "pg/base/allocate.h"
#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/prefilter/unique/checker.h"
#include "pg/prefilter/unique/new_rows.h"

extern "C" {
#include <access/heapam.h>
#include <access/xact.h>
#include <catalog/pg_trigger.h>
#include <catalog/pg_type.h>
#include <commands/defrem.h>
#include <commands/trigger.h>
#include <utils/datum.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// What one statement's calls for one partition share.
struct Guard {
  GlobalIndex index;
  KeyColumns key;
  bool restoring;
  const NewRows* rows;
};

bool collect_relations(Node* node, void* found) {
  if (node == nullptr) return false;
  if (!IsA(node, Const)) return walk_expression(node, collect_relations, found);
  const Const* constant = castNode(Const, node);
  if (constant->consttype == REGCLASSOID && !constant->constisnull) {
    List*& relations = *static_cast<List**>(found);
    relations = lappend_oid(relations, DatumGetObjectId(constant->constvalue));
  }
  return false;
}

List* relations_named_in(const char* when) {
  List* relations = NIL;
  if (when != nullptr) {
    collect_relations(static_cast<Node*>(stringToNode(when)), static_cast<void*>(&relations));
  }
  return relations;
}

// A parallel restore may create the trigger before it loads the partitions and builds their
// indexes. Only then are the parent's indexes invalid, and every dump turns this setting off.
bool is_being_restored(const char* when) {
  for (const Oid index : Each<Oid>(check_function_bodies ? NIL : relations_named_in(when))) {
    const auto entry = IndexEntry::read(index);
    if (entry && !entry->valid) return true;
  }
  return false;
}

NullTest* is_not_null(void* operand) {
  NullTest* test = makeNode(NullTest);
  test->arg = static_cast<Expr*>(operand);
  test->nulltesttype = IS_NOT_NULL;
  test->location = -1;
  return test;
}

TypeCast* as_regclass(Oid relation) {
  A_Const* literal = makeNode(A_Const);
  literal->val.sval = *makeString(psprintf("%u", relation));
  TypeCast* cast = makeNode(TypeCast);
  cast->arg = reinterpret_cast<Node*>(literal);
  cast->typeName = makeTypeNameFromOid(REGCLASSOID, -1);
  literal->location = cast->location = -1;
  return cast;
}

// Naming the columns also makes the server say why their types cannot be changed.
Node* when_clause(const GlobalIndex& index, Oid btree) {
  List* tests = list_make2(is_not_null(as_regclass(index.oid)), is_not_null(as_regclass(btree)));
  for (const AttrNumber number : index.key.span()) {
    ColumnRef* column = makeNode(ColumnRef);
    column->fields =
        list_make2(makeString(pstrdup("new")), makeString(get_attname(index.table, number, false)));
    column->location = -1;
    tests = lappend(tests, is_not_null(column));
  }
  return reinterpret_cast<Node*>(makeBoolExpr(AND_EXPR, tests, -1));
}

// A prefilter that was renamed has left its old name to its trigger.
char* free_trigger_name(const GlobalIndex& index) {
  char* name = get_rel_name(index.oid);
  for (int number = 1; OidIsValid(get_trigger_oid(index.table, name, true)); ++number)
    name = makeObjectName(get_rel_name(index.oid), nullptr, psprintf("%d", number));
  return name;
}

[[noreturn]] void reject_call() {
  ereport(
      ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
      errmsg("%s() must be called by a trigger that prefilter_add_unique() made", kUniqueTrigger));
}

Guard& guard_of(FmgrInfo* function, const TriggerData& call) {
  if (function->fn_extra == nullptr) {
    const std::optional<GlobalIndex> index = index_named_in(call.tg_trigger->tgqual);
    if (!index) reject_call();
    const KeyColumns key = Partition::of(RelationGetRelid(call.tg_relation), *index).key;
    if (key.position_of(InvalidAttrNumber) >= 0) reject_call();
    const Guard guard{*index, key, is_being_restored(call.tg_trigger->tgqual), nullptr};
    function->fn_extra = in_context(function->fn_mcxt, [&] { return copy_of(&guard); });
  }
  return *static_cast<Guard*>(function->fn_extra);
}

// A version that this transaction wrote may have died before its own check.
bool keeps_checked_key(const TriggerData& call, const KeyColumns& key) {
  if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(call.tg_trigtuple->t_data))) {
    return false;
  }
  TupleDesc layout = RelationGetDescr(call.tg_relation);
  Datum before[kMaxColumns];
  Datum after[kMaxColumns];
  if (!read_key(call.tg_newtuple, layout, key.span(), after)) return true;
  if (!read_key(call.tg_trigtuple, layout, key.span(), before)) return false;
  for (int at = 0; at < key.count; ++at) {
    const auto* column = TupleDescAttr(layout, key.numbers[at] - 1);
    if (!datumIsEqual(before[at], after[at], column->attbyval, column->attlen)) return false;
  }
  return true;
}

// AFTER triggers fire once their statement has written all its rows, as Checker requires.
void check_statement(MemoryContext statement, Guard& guard, Relation table, HeapTuple row,
                     NewRows::Command command) {
  Checker checker(guard.index, nullptr);
  if (!checker.covers(RelationGetRelid(table))) reject_call();
  List* lists = NIL;
  NewRows::for_each(statement, [&](NewRows& rows) {
    const bool done = rows.checked_index == guard.index.oid && rows.checked_after == command;
    if (done || !checker.covers(rows.table) ||
        Partition::of(rows.table, guard.index).filter != rows.filter) {
      return;
    }
    checker.add_rows(rows.table, rows.sort());
    lists = lappend(lists, &rows);
  });
  bool listed = false;
  // Only a check that has ended without an error may spare later triggers theirs.
  checker.check();
  for (NewRows* rows : Each<NewRows*>(lists)) {
    rows->checked_index = guard.index.oid;
    rows->checked_after = command;
    rows->checked_count = rows->count;
    listed |= rows->table == RelationGetRelid(table) &&
              rows->has_checked(guard.index.oid, command, row->t_self);
  }
  if (!listed) checker.add_rows(RelationGetRelid(table), {&row->t_self, 1});
  checker.finish();
}

}  // namespace

bool is_unique_trigger_function(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return false;
  const auto* fields = fields_of<Form_pg_proc>(row);
  const bool named = strcmp(NameStr(fields->proname), kUniqueTrigger) == 0;
  const Oid schema = fields->pronamespace;
  ReleaseSysCache(row);
  return named && schema == own_objects().schema;
}

bool has_unique_trigger(Relation table) {
  for (int at = 0; table->trigdesc != nullptr && at < table->trigdesc->numtriggers; ++at) {
    if (is_unique_trigger_function(table->trigdesc->triggers[at].tgfoid)) return true;
  }
  return false;
}

std::optional<GlobalIndex> index_named_in(const char* when) {
  const List* named = relations_named_in(when);
  const Oid oid = named == NIL ? InvalidOid : linitial_oid(named);
  const auto entry = IndexEntry::read(oid);
  if (!entry || !entry->is_prefilter() || get_rel_relkind(oid) != RELKIND_PARTITIONED_INDEX) {
    return std::nullopt;
  }
  return GlobalIndex::of(*entry);
}

const Trigger* find_unique_trigger(Relation table, Oid index) {
  const TriggerDesc* triggers = CopyTriggerDesc(table->trigdesc);
  for (int at = 0; triggers != nullptr && at < triggers->numtriggers; ++at) {
    const Trigger& trigger = triggers->triggers[at];
    if (!is_unique_trigger_function(trigger.tgfoid)) continue;
    const std::optional<GlobalIndex> named = index_named_in(trigger.tgqual);
    if (named && named->oid == index) return &trigger;
  }
  return nullptr;
}

List* indexes_of_unique_keys(Relation table) {
  const TriggerDesc* triggers = CopyTriggerDesc(table->trigdesc);
  List* keys = NIL;
  for (int at = 0; triggers != nullptr && at < triggers->numtriggers; ++at) {
    const Trigger& trigger = triggers->triggers[at];
    if (trigger.tgisclone || !is_unique_trigger_function(trigger.tgfoid)) continue;
    if (List* named = relations_named_in(trigger.tgqual)) keys = lappend(keys, named);
  }
  return keys;
}

// It has no list of columns, since a BEFORE trigger can change a key that the UPDATE does not name.
void create_unique_trigger(Relation table, const GlobalIndex& index, Oid btree) {
  const Trigger* existing = find_unique_trigger(table, index.oid);
  CreateTrigStmt* statement = makeNode(CreateTrigStmt);
  statement->replace = existing != nullptr;
  statement->trigname = existing != nullptr ? existing->tgname : free_trigger_name(index);
  statement->row = true;
  statement->timing = TRIGGER_TYPE_AFTER;
  statement->events = TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE;
  statement->funcname = list_make1(makeString(pstrdup(kUniqueTrigger)));
  statement->whenClause = when_clause(index, btree);
  CreateTriggerFiringOn(statement, nullptr, index.table, InvalidOid, InvalidOid, InvalidOid,
                        own_function(kUniqueTrigger, {}), InvalidOid, nullptr, false, false,
                        TRIGGER_FIRES_ALWAYS);
}

HELLPK_FUNCTION(prefilter_unique_trigger) {
  if (!CALLED_AS_TRIGGER(fcinfo)) reject_call();
  const TriggerData& call = *reinterpret_cast<TriggerData*>(fcinfo->context);
  const bool updated = TRIGGER_FIRED_BY_UPDATE(call.tg_event);
  if (!TRIGGER_FIRED_AFTER(call.tg_event) || !TRIGGER_FIRED_FOR_ROW(call.tg_event) ||
      TRIGGER_FIRED_BY_DELETE(call.tg_event) ||
      call.tg_relation->rd_tableam != GetHeapamTableAmRoutine()) {
    reject_call();
  }
  Guard& guard = guard_of(fcinfo->flinfo, call);
  if (guard.restoring || (updated && keeps_checked_key(call, guard.key)))
    return PointerGetDatum(nullptr);

  HeapTuple row = updated ? call.tg_newtuple : call.tg_trigtuple;
  const NewRows::Command command{HeapTupleHeaderGetRawXmin(row->t_data),
                                 HeapTupleHeaderGetCmin(row->t_data)};
  const auto is_checked = [&](const NewRows* rows) {
    return rows != nullptr && rows->table == RelationGetRelid(call.tg_relation) &&
           rows->has_checked(guard.index.oid, command, row->t_self);
  };
  if (is_checked(guard.rows)) return PointerGetDatum(nullptr);
  Datum values[kMaxColumns];
  if (!read_key(row, RelationGetDescr(call.tg_relation), guard.key.span(), values)) {
    return PointerGetDatum(nullptr);
  }
  MemoryContext statement = fcinfo->flinfo->fn_mcxt;
  NewRows::for_each(statement, [&](NewRows& rows) {
    if (is_checked(&rows)) guard.rows = &rows;
  });
  if (!is_checked(guard.rows)) check_statement(statement, guard, call.tg_relation, row, command);
  return PointerGetDatum(nullptr);
}

}  // namespace hellpk::pg::prefilter

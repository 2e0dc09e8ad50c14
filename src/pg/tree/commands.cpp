// The SQL functions that create, refresh and drop a tree.
#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/base/privileges.h"
#include "pg/table/table_query.h"
#include "pg/tree/first_release.h"
#include "pg/tree/launcher.h"
#include "pg/tree/queries.h"
#include "pg/tree/refresh.h"
#include "pg/tree/transaction.h"

extern "C" {
#include <access/relation.h>
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/partition.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_type.h>
#include <commands/trigger.h>
#include <executor/spi.h>
#include <miscadmin.h>
#include <storage/bufmgr.h>
#include <storage/lmgr.h>
#include <tcop/utility.h>
#include <utils/builtins.h>
#include <utils/inval.h>
#include <utils/jsonb.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::tree {
namespace {

// Up to this size, some 30 ms of work, a build may keep writers waiting.
constexpr int64 kSmallTableBytes = 16 * 1024 * 1024;

Oid lock_owned_table(FunctionCallInfo fcinfo, const char* command, LOCKMODE lock) {
  PreventCommandIfReadOnly(command);
  if (PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("table must not be null"));
  }
  const Oid table = PG_GETARG_OID(0);
  require_ownership(table);
  require_usage_of_schema(table);
  relation_close(relation_open(table, lock), NoLock);
  // It may have changed hands while we waited.
  require_ownership(table);
  return table;
}

const char* sql_name_of(Oid table) {
  return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)),
                                    get_rel_name(table));
}

// Event triggers must see these commands, so they are SQL. A lock on the table does not keep its
// schema from being renamed: callers check by OID that the command reached the right table.
void run_command(const char* command) {
  SPI_connect();
  if (SPI_execute(command, false, 0) != SPI_OK_UTILITY) elog(ERROR, "could not run: %s", command);
  SPI_finish();
  CommandCounterIncrement();
}

const Trigger& existing_trigger(Oid table) {
  Relation relation = relation_open(table, NoLock);
  const Trigger* trigger = find_tree_trigger(relation);
  if (trigger == nullptr) report_no_tree(table);
  relation_close(relation, NoLock);
  return *trigger;
}

[[noreturn]] void report_renaming(Oid table) {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("the schema or trigger of table \"%s\" was changed concurrently",
                 get_rel_name(table)));
}

// ALWAYS, because logical replication applies changes under the replica role.
void enable_trigger(Oid table) {
  run_command(psprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", sql_name_of(table),
                       quote_identifier(existing_trigger(table).tgname)));
  if (existing_trigger(table).tgenabled != TRIGGER_FIRES_ALWAYS) report_renaming(table);
}

[[noreturn]] void refuse_table(Oid table, const char* reason) {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("table \"%s\" cannot have a fingerprint tree", get_rel_name(table)),
          errdetail_internal("%s", reason));
}

TableFacts facts_of_supported_table(Oid table) {
  const char kind = get_rel_relkind(table);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) {
    refuse_table(table, "It is not an ordinary or partitioned table.");
  }
  Relation relation = relation_open(table, NoLock);
  const Trigger* trigger = find_tree_trigger(relation);
  const TableFacts facts =
      TableFacts::of(relation, trigger != nullptr ? trigger->tgoid : InvalidOid);
  if (facts.why_unsupported != nullptr) refuse_table(table, facts.why_unsupported);
  relation_close(relation, NoLock);
  return facts;
}

void require_no_tree_among(const List* relatives, Oid table) {
  for (const Oid relative : Each<Oid>(relatives)) {
    if (!has_tree_trigger(relative)) continue;
    refuse_table(table, psprintf("Table \"%s\" has one, and a partitioned table and its "
                                 "partitions cannot both have trees.",
                                 get_rel_name(relative)));
  }
}

int64 size_of(Oid oid) {
  if (!OidIsValid(oid)) return 0;
  Relation relation = relation_open(oid, AccessShareLock);
  const int64 bytes = int64{RelationGetNumberOfBlocks(relation)} * BLCKSZ;
  relation_close(relation, AccessShareLock);
  return bytes;
}

// Whether the lock that the trigger took would hold writers up for long during a build.
bool build_would_block_writers(const TableFacts& facts) {
  int64 bytes = 0;
  for (const Oid holder : Each<Oid>(facts.row_holders)) {
    Relation relation = relation_open(holder, NoLock);
    // Nobody else can see a table that is new in this transaction.
    if (relation->rd_createSubid == InvalidSubTransactionId) {
      bytes += size_of(RelationGetRelid(relation)) + size_of(relation->rd_rel->reltoastrelid);
    }
    relation_close(relation, NoLock);
  }
  return bytes > kSmallTableBytes;
}

TreeId tree_on(Oid table) { return {table, existing_trigger(table).tgoid}; }

bool is_written_by_this_transaction(Oid table) {
  Relation relation = relation_open(table, NoLock);
  const bool is_locked = CheckRelationLockedByMe(relation, RowExclusiveLock, true);
  relation_close(relation, NoLock);
  return is_locked;
}

State await_update() {
  ereport(NOTICE, errmsg("fingerprint trees are out of use until the extension is updated"),
          errhint("Run ALTER EXTENSION hellpk UPDATE."));
  return State::kStale;
}

// For a table whose writers this transaction has locked out, or is about to.
State build_now_or_after_commit(Oid table, const TableFacts& facts) {
  if (awaits_update()) return await_update();
  ensure_store(table);
  if (!build_would_block_writers(facts)) return refresh(table, Scope::kRebuild);
  erase(table, Stage::kAwaited);
  refresh_after_commit(tree_on(table), true);
  ereport(NOTICE,
          errmsg("the tree of table \"%s\" will be built in the background, after this "
                 "transaction commits",
                 get_rel_name(table)),
          errhint("To wait for it, call fingerprint_tree_refresh() in a later transaction."));
  return State::kUnbuilt;
}

// Enabling a trigger accepts its aggregates as the owner's, so first see that they could be.
void require_safe_aggregates(Oid table) {
  Tree* tree = Tree::open(table, GetActiveSnapshot());
  if (tree == nullptr) report_no_tree(table);
  as_table_owner(tree->table, [&] { tree->use_monoids(); });
  tree->close();
}

// An initial state that changes what it is combined with would count once for every leaf.
void require_neutral_start(const Monoids& one) {
  Accumulator states(one);
  const Bytes initial = copy_of(states.take_states());
  states.add_states(initial);
  if (!same_bytes(states.take_states(), initial)) {
    refuse_aggregate(one.all[0].name,
                     "Its initial state is not neutral under its combine function.");
  }
}

// IS DISTINCT FROM and the like cannot name their operator's schema, and may find another one.
void require_same_routines(const Monoid& stored, const List* given) {
  ObjectAddresses* found = new_object_addresses();
  const List* objects = objects_named_in(as_node(stored.call));
  for (ObjectAddress* object : Each<ObjectAddress*>(objects)) {
    add_exact_object_address(object, found);
  }
  for (ObjectAddress* object : Each<ObjectAddress*>(given)) {
    if (object->classId == TypeRelationId || object_address_present(object, found)) continue;
    refuse_aggregate(stored.name, psprintf("It uses %s without naming its schema.",
                                           getObjectDescription(object, false)));
  }
}

// The trigger's arguments: each aggregate's name and text, then their bindings if they have any.
const char* trigger_arguments(Relation table, Jsonb* aggregates) {
  const auto refuse_shape = [] {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("aggregates must be a JSON object whose values are strings"),
            errhint("For example: '{\"total\": \"sum(amount)\"}'."));
  };
  if (!JB_ROOT_IS_OBJECT(aggregates)) refuse_shape();
  StringInfoData arguments;
  initStringInfo(&arguments);
  JsonbIterator* members = JsonbIteratorInit(&aggregates->root);
  List* all_objects = NIL;
  JsonbValue member;
  JsonbIteratorNext(&members, &member, true);
  while (JsonbIteratorNext(&members, &member, true) == WJB_KEY) {
    char* name = pnstrdup(member.val.string.val, member.val.string.len);
    JsonbIteratorNext(&members, &member, true);
    if (member.type != jbvString) refuse_shape();
    const char* given = pnstrdup(member.val.string.val, member.val.string.len);
    Aggref* call = parse_aggregate_call(table, name, given);
    char* text = portable_text_of(call, table);
    const List* objects = objects_named_in(as_node(call));
    all_objects = list_concat(all_objects, objects);
    as_table_owner(table, [&] {
      char* const definition[] = {name, text, describe_bindings(objects)};
      const Monoids one = Monoids::compile(table, definition, std::nullopt, GetUserId());
      require_same_routines(one.all[0], objects);
      require_neutral_start(one);
    });
    appendStringInfo(&arguments, "%s%s, %s", arguments.len > 0 ? ", " : "",
                     quote_literal_cstr(name), quote_literal_cstr(text));
  }
  if (all_objects != NIL) {
    as_table_owner(table, [&] {
      appendStringInfo(&arguments, ", %s", quote_literal_cstr(describe_bindings(all_objects)));
    });
  }
  return arguments.data;
}

}  // namespace
}  // namespace hellpk::pg::tree

using namespace hellpk::pg;
using namespace hellpk::pg::tree;

HELLPK_FUNCTION(hellpk_tree_create) {
  const Oid table = lock_owned_table(fcinfo, "fingerprint_tree_create()", ShareRowExclusiveLock);
  const TableFacts facts = facts_of_supported_table(table);
  Relation relation = relation_open(table, NoLock);
  if (find_tree_trigger(relation) != nullptr) {
    ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
            errmsg("table \"%s\" already has a fingerprint tree", get_rel_name(table)),
            errhint("To change its aggregates, call fingerprint_tree_drop() first."));
  }
  if (relation->rd_rel->relispartition)
    require_no_tree_among(get_partition_ancestors(table), table);
  require_no_tree_among(find_all_inheritors(table, NoLock, nullptr), table);
  const char* arguments = PG_ARGISNULL(1) ? "" : trigger_arguments(relation, PG_GETARG_JSONB_P(1));
  relation_close(relation, NoLock);

  run_command(
      psprintf("CREATE TRIGGER %s AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW "
               "EXECUTE FUNCTION %s._hellpk_tree_log(%s)",
               kTriggerName, sql_name_of(table),
               quote_identifier(get_namespace_name(own_objects().schema)), arguments));
  enable_trigger(table);
  return CStringGetTextDatum(name_of(build_now_or_after_commit(table, facts)));
}

HELLPK_FUNCTION(hellpk_tree_refresh) {
  const Oid table = lock_owned_table(fcinfo, "fingerprint_tree_refresh()", AccessShareLock);
  existing_trigger(table);
  const TableFacts facts = facts_of_supported_table(table);
  if (!facts.logs_all_changes) {
    // With the lock that enabling takes, so that the trigger is not replaced in between.
    LockRelationOid(table, ShareRowExclusiveLock);
    require_safe_aggregates(table);
    enable_trigger(table);
    if (!facts_of_supported_table(table).logs_all_changes) {
      refuse_table(table, "Its trigger was not made by fingerprint_tree_create().");
    }
    return CStringGetTextDatum(name_of(build_now_or_after_commit(table, facts)));
  }
  const TreeId tree = tree_on(table);
  if (!Store::find(tree.trigger) && !awaits_update() && build_would_block_writers(facts) &&
      !is_written_by_this_transaction(table)) {
    make_store_in_background(table);
    AcceptInvalidationMessages();
  }
  if (!Store::find(tree.trigger)) {
    return CStringGetTextDatum(name_of(build_now_or_after_commit(table, facts)));
  }
  const bool rebuilds = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1);
  const State state = refresh(table, rebuilds ? Scope::kRebuild : Scope::kRetry);
  if (state == State::kBehind || has_space_to_reclaim(table)) refresh_after_commit(tree, false);
  return CStringGetTextDatum(name_of(state));
}

HELLPK_FUNCTION(hellpk_tree_drop) {
  const Oid table = lock_owned_table(fcinfo, "fingerprint_tree_drop()", AccessExclusiveLock);
  const char* trigger = existing_trigger(table).tgname;
  // DROP TRIGGER would lock the store first, which a partition's writer needs in order to commit.
  find_all_inheritors(table, AccessExclusiveLock, nullptr);
  run_command(psprintf("DROP TRIGGER %s ON %s", quote_identifier(trigger), sql_name_of(table)));
  if (OidIsValid(get_trigger_oid(table, trigger, true))) report_renaming(table);
  PG_RETURN_VOID();
}

// For the update from 0.1.0, while the old store is there.
HELLPK_FUNCTION(hellpk_tree_carry_over) {
  const Oid table = lock_owned_table(fcinfo, "ALTER EXTENSION", ShareRowExclusiveLock);
  ensure_store(table, first_release_aggregates_stamp(table).value_or(0));
  refresh_after_commit(tree_on(table), true);
  PG_RETURN_VOID();
}

#include "pg/tree/refresh.h"

#include "pg/tree/effort.h"
#include "pg/tree/locks.h"
#include "pg/tree/rewriter.h"
#include "pg/tree/transaction.h"

extern "C" {
#include <access/relation.h>
#include <access/xact.h>
#include <catalog/pg_inherits.h>
#include <storage/lmgr.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
#include <utils/timestamp.h>
}

namespace hellpk::pg::tree {
namespace {

// The trigger is InvalidOid if there is none.
TreeId current_tree_on(Oid table) {
  AcceptInvalidationMessages();
  Relation relation = relation_open(table, NoLock);
  const Trigger* trigger = find_tree_trigger(relation);
  relation_close(relation, NoLock);
  return {table, trigger != nullptr ? trigger->tgoid : InvalidOid};
}

// Returns the state that `body` leaves.
State with_tree_to_write(Oid table, Callback<State(Tree&)> body) {
  lock_for_refresh(table);
  const TreeId id = current_tree_on(table);
  const std::optional<Store> store = Store::find(id.trigger);
  if (!store) return State::kUnbuilt;
  store->lock();
  if (const Header* header = read_header(*store, SnapshotSelf)) reclaim_space(*store, *header);
  write_batches_for_refresh(id);
  // The log's records are visible from the second command on, even if the first wrote nothing.
  GetCurrentCommandId(true);
  CommandCounterIncrement();

  Tree* tree = Tree::open_for_refresh(table);
  if (tree == nullptr) return State::kUnbuilt;
  PushActiveSnapshot(tree->snapshot);
  const State state = tree->store ? body(*tree) : State::kUnbuilt;
  PopActiveSnapshot();
  tree->close();
  CommandCounterIncrement();
  return state;
}

void write_empty_version(Tree& tree, Stage stage, const char* failure) {
  Successor successor(*tree.store, tree.header(), tree.log(), false);
  successor.header.stage = stage;
  successor.header.failure = failure;
  successor.finish();
}

void write_version(Tree& tree, bool keeps_nodes) {
  const TableFacts& facts = tree.facts();
  Assert(facts.logs_all_changes && !facts.has_unlogged_changes);
  Successor successor(*tree.store, tree.header(), tree.log(), keeps_nodes);
  rewrite_nodes(tree, successor);
  Header& header = successor.header;
  header.stage = Stage::kBuilt;
  header.table_stamp = facts.stamp.whole;
  header.aggregates_stamp = tree.monoids().stamp.whole;
  header.hashing = facts.hashing;
  header.key_types = tree.layout.types();
  header.moment = Moment::of(tree.snapshot);
  header.refreshed_at = GetCurrentTimestamp();
  header.partitions = list_length(facts.row_holders);
  if (tree.has_read_rows()) header.overlap = tree.rows().overlap();
  successor.finish();
}

void build(Tree& tree) {
  const Change anything{};
  const Change* changes[] = {&anything};
  tree.root = {};
  tree.root.apply(changes);
  write_version(tree, false);
  watch_for_truncation(tree.id, tree.facts().row_holders);
}

State refresh_tree(Tree& tree, Scope scope) {
  const bool stays_failed = tree.state() == State::kFailed && scope == Scope::kRoutine;
  if (tree.state() > State::kFailed || stays_failed) {
    write_empty_version(tree, Stage::kEmpty, stays_failed ? tree.reason() : nullptr);
    return tree.state();
  }
  // Their rows would be read now, and their differences logged afterwards.
  if (tree.facts().has_unlogged_changes) {
    if (scope == Scope::kRebuild) write_empty_version(tree, Stage::kAwaited, nullptr);
    return State::kBehind;
  }
  as_table_owner(tree.table, [&] {
    tree.use_monoids();
    if (scope == Scope::kRebuild || !prefers_merging(tree, need_of_refresh(tree)))
      return build(tree);
    if (!tree.root.changes.empty() || tree.log().pages() > 0 ||
        needs_upkeep(*tree.store, *tree.header(), tree.log())) {
      write_version(tree, true);
    }
  });
  return State::kReady;
}

}  // namespace

bool lacks_store(Oid table) {
  const Oid trigger = current_tree_on(table).trigger;
  return OidIsValid(trigger) && get_rel_persistence(table) == RELPERSISTENCE_PERMANENT &&
         !Store::find(trigger);
}

void ensure_store(Oid table, uint64 aggregates_stamp) {
  if (!lacks_store(table)) return;
  LockRelationOid(table, ShareRowExclusiveLock);
  find_all_inheritors(table, ShareRowExclusiveLock, nullptr);
  lock_for_refresh(table);
  if (!lacks_store(table)) return;

  const Store store = Store::create(current_tree_on(table).trigger);
  Header origin;
  origin.places.pending[0].is_in_use = true;
  origin.aggregates_stamp = aggregates_stamp;
  Log log(store, &origin.places, SnapshotSelf);
  Successor first(store, &origin, log, false);
  first.header.stage = Stage::kAwaited;
  first.finish();
  log.close();
  CommandCounterIncrement();
}

State refresh(Oid table, Scope scope) {
  return with_tree_to_write(table, [&](Tree& tree) { return refresh_tree(tree, scope); });
}

void erase(Oid table, Stage stage, const char* failure) {
  with_tree_to_write(table, [&](Tree& tree) {
    write_empty_version(tree, stage, failure);
    return State::kUnbuilt;
  });
}

bool has_space_to_reclaim(Oid table) {
  const std::optional<Store> store = Store::find(current_tree_on(table).trigger);
  const Header* header = store ? read_header(*store, SnapshotSelf) : nullptr;
  if (header == nullptr) return false;
  Log log(*store, &header->places, SnapshotSelf);
  const bool has_space =
      needs_upkeep(*store, *header, log) || files_left_behind(*store, *header) != NIL;
  log.close();
  return has_space;
}

bool awaits_build(TreeId tree) {
  if (is_claimed(TreeLock::kRefresh, tree.table)) return false;
  if (!ConditionalLockRelationOid(tree.table, AccessShareLock)) return false;
  const std::optional<Store> store = Store::find(tree.trigger);
  const Header* header = store ? read_header(*store, SnapshotSelf) : nullptr;
  UnlockRelationOid(tree.table, AccessShareLock);
  return header != nullptr && header->stage == Stage::kAwaited;
}

}  // namespace hellpk::pg::tree

#include "pg/tree/refresh.h"

#include "pg/base/list.h"
#include "pg/tree/change_log.h"
#include "pg/tree/rewriter.h"

extern "C" {
#include <access/xact.h>
#include <miscadmin.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
#include <utils/timestamp.h>
}

namespace hellpk::pg::tree {
namespace {

LOCKTAG tag_of(TreeLock lock, Oid table) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, table, static_cast<uint16>(lock));
  return tag;
}

void begin_writing(Oid table) {
  acquire(TreeLock::kRefresh, table, false, true);
  write_batches_for_refresh(table);
  // The log's rows are visible from the second command on, even if the first wrote nothing.
  GetCurrentCommandId(true);
  CommandCounterIncrement();
}

void write_version(Tree& tree, Header header) {
  Assert(tree.facts.logs_all_changes && GetActiveSnapshot()->xmin == tree.snapshot->xmin);
  rewrite_nodes(tree, header);
  header.table_stamp = tree.facts.stamp.whole;
  header.aggregates_stamp = tree.monoids().stamp.whole;
  header.refreshed_at = GetCurrentTimestamp();
  write_header(tree.store, header);
}

void build(Tree& tree) {
  tree.store.remove_all();
  ChangedKey everything{};
  tree.root = {};
  tree.root.changes = &everything;
  write_version(tree, {});
  watch_for_truncation(RelationGetRelid(tree.table), tree.facts.row_holders);
}

void merge_log(Tree& tree) {
  if (tree.log().rows == NIL) return;
  for (ItemPointer address : Each<ItemPointer>(tree.log().rows)) {
    tree.store.remove(*address);
  }
  tree.store.remove(tree.header()->address);
  write_version(tree, *tree.header());
}

// Leaves the tree behind if the log was too long to hold in memory.
State refresh_once(Tree& tree, OnFailedTree failed) {
  if (tree.state() == State::kUnsupported || tree.state() == State::kDisabled) {
    tree.store.remove_all();
    return tree.state();
  }
  if (tree.state() == State::kFailed && failed == OnFailedTree::kLeave) {
    tree.store.remove_all();
    write_header(tree.store, *tree.header());
    return tree.state();
  }
  tree.use_monoids();
  if (tree.state() > State::kBehind) {
    build(tree);
    return State::kReady;
  }
  merge_log(tree);
  return tree.state();
}

}  // namespace

bool acquire(TreeLock lock, Oid table, bool for_session, bool may_wait) {
  const LOCKTAG tag = tag_of(lock, table);
  return LockAcquire(&tag, ExclusiveLock, for_session, !may_wait) != LOCKACQUIRE_NOT_AVAIL;
}

void release_from_session(TreeLock lock, Oid table) {
  const LOCKTAG tag = tag_of(lock, table);
  LockRelease(&tag, ExclusiveLock, true);
}

State refresh(Oid table, OnFailedTree failed) {
  begin_writing(table);
  State state = State::kBehind;
  while (state == State::kBehind) {
    Tree* tree = Tree::open(table, nullptr, Tree::Purpose::kRefresh);
    if (tree == nullptr) return State::kUnbuilt;
    PushActiveSnapshot(tree->snapshot);
    as_table_owner(tree->table, [&] { state = refresh_once(*tree, failed); });
    PopActiveSnapshot();
    tree->close();
    CommandCounterIncrement();
  }
  return state;
}

void erase(Oid table, const char* failure) {
  begin_writing(table);
  PushActiveSnapshot(GetLatestSnapshot());
  Store store(table, GetActiveSnapshot(), RowExclusiveLock);
  store.remove_all();
  if (failure != nullptr) {
    Header header;
    header.failure = failure;
    write_header(store, header);
  }
  store.close();
  PopActiveSnapshot();
  CommandCounterIncrement();
}

void erase_abandoned_trees() {
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  for (Oid table = InvalidOid;;) {
    Store store(table, snapshot, AccessShareLock);
    table = store.next_table();
    store.close();
    if (!OidIsValid(table)) break;
    // Should a tree be created meanwhile, erasing it only leaves it to be built again.
    if (!has_tree_trigger(table) && acquire(TreeLock::kRefresh, table, false, false)) {
      erase(table, nullptr);
    }
  }
  UnregisterSnapshot(snapshot);
}

}  // namespace hellpk::pg::tree

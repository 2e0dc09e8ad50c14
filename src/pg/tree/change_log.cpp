#include "pg/tree/change_log.h"

#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/module.h"
#include "pg/tree/format.h"
#include "pg/tree/key_batches.h"
#include "pg/tree/worker.h"

extern "C" {
#include <access/xact.h>
#include <catalog/objectaccess.h>
#include <common/pg_prng.h>
#include <utils/memutils.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::tree {
namespace {

// A transaction that changes this many keys, and a quarter of the rows, stops naming them.
constexpr int64 kBulkChanges = 100'000;

// One tree's share of the current transaction.
struct TreeChanges {
  Oid table;
  KeyBatches batches{table};
  int64 count = 0;
  SubTransactionId all_changed_in = InvalidSubTransactionId;
  List* watched = NIL;
  bool wants_refresh = false;
};

// In TopTransactionContext.
List* changed_trees = NIL;

// Another module's commit callback may write after ours has run. Nothing may wait then.
SubTransactionId committing = InvalidSubTransactionId;

TreeChanges* find_changes(Oid table) {
  for (TreeChanges* changes : Each<TreeChanges*>(changed_trees)) {
    if (changes->table == table) return changes;
  }
  return nullptr;
}

TreeChanges& changes_of(Oid table) {
  if (TreeChanges* changes = find_changes(table)) return *changes;
  changed_trees = in_context(TopTransactionContext,
                             [&] { return lappend(changed_trees, make<TreeChanges>(table)); });
  return *static_cast<TreeChanges*>(llast(changed_trees));
}

void log_that_all_changed(TreeChanges& changes) {
  write_log_row(changes.table, kAllChangedSlot, {});
  changes.all_changed_in = GetCurrentSubTransactionId();
  changes.wants_refresh = true;
}

bool rebuilding_is_cheaper(const TreeChanges& changes) {
  Store store(changes.table, SnapshotSelf, AccessShareLock);
  const Header* header = read_header(store);
  store.close();
  return header == nullptr || changes.count > header->root.fingerprint.count / 4;
}

void write_before_commit() {
  for (TreeChanges* changes : Each<TreeChanges*>(changed_trees)) {
    changes->batches.write_current();
  }
  committing = GetCurrentSubTransactionId();
}

// From a random tree on, so that it is not always the same ones that find no worker free.
void consider_refreshes() {
  const int trees = list_length(changed_trees);
  const uint64 first = trees > 1 ? pg_prng_uint32(&pg_global_prng_state) : 0;
  for (int i = 0; i < trees; ++i) {
    const auto* changes = static_cast<TreeChanges*>(list_nth(changed_trees, (first + i) % trees));
    consider_background_refresh(changes->table, changes->count, changes->wants_refresh);
  }
}

void on_transaction_event(XactEvent event, void*) {
  switch (event) {
    case XACT_EVENT_PRE_COMMIT:
    case XACT_EVENT_PRE_PREPARE:
    case XACT_EVENT_PARALLEL_PRE_COMMIT:
      return write_before_commit();
    case XACT_EVENT_COMMIT:
    case XACT_EVENT_PREPARE:
      consider_refreshes();
      break;
    default:
      break;
  }
  changed_trees = NIL;
  committing = InvalidSubTransactionId;
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId, void*) {
  if (event == SUBXACT_EVENT_PRE_COMMIT_SUB) write_before_commit();
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  for (TreeChanges* changes : Each<TreeChanges*>(changed_trees)) {
    changes->batches.drop_current();
    if (changes->all_changed_in >= own) changes->all_changed_in = InvalidSubTransactionId;
  }
}

object_access_hook_type next_object_access_hook = nullptr;

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void* argument) {
  if (next_object_access_hook != nullptr) {
    next_object_access_hook(access, catalog, object, part, argument);
  }
  if (access != OAT_TRUNCATE) return;
  for (TreeChanges* changes : Each<TreeChanges*>(changed_trees)) {
    if (list_member_oid(changes->watched, object)) log_that_all_changed(*changes);
  }
}

}  // namespace

void install_change_log() {
  RegisterXactCallback(on_transaction_event, nullptr);
  RegisterSubXactCallback(on_subtransaction_event, nullptr);
  next_object_access_hook = std::exchange(object_access_hook, on_object_access);
}

void log_key(Oid table, uint32 signature, Bytes key) {
  TreeChanges& changes = changes_of(table);
  if (changes.all_changed_in != InvalidSubTransactionId) return;
  changes.batches.add(signature, key);
  if (committing == GetCurrentSubTransactionId()) changes.batches.write_current();
  if (++changes.count % kBulkChanges == 0 && rebuilding_is_cheaper(changes)) {
    log_that_all_changed(changes);
  }
}

void visit_unwritten_batches(Oid table, Callback<void(Bytes)> visit) {
  if (const TreeChanges* changes = find_changes(table)) changes->batches.visit(visit);
}

void write_batches_for_refresh(Oid table) {
  if (TreeChanges* changes = find_changes(table)) {
    changes->batches.write_current();
    changes->all_changed_in = InvalidSubTransactionId;
  }
}

void watch_for_truncation(Oid table, const List* relations) {
  TreeChanges& changes = changes_of(table);
  changes.watched =
      in_context(TopTransactionContext, [&] { return list_concat(changes.watched, relations); });
}

void refresh_after_commit(Oid table) { changes_of(table).wants_refresh = true; }

}  // namespace hellpk::pg::tree

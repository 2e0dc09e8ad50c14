#include "pg/tree/change_log.h"

#include "pg/base/allocate.h"
#include "pg/module.h"
#include "pg/tree/format.h"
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

// Just under the size at which a row would be toasted.
constexpr size_t kBatchSize = 1900;

// A transaction that changes this many keys, and a quarter of the rows, stops naming them.
constexpr int64 kBulkChanges = 100'000;

struct Batch {
  Batch* next;
  SubTransactionId owner;
  ByteBuffer keys;
};

// One tree's share of the current transaction.
struct TreeChanges {
  TreeChanges* next;
  Oid table;
  Batch* batches = nullptr;  // innermost subtransaction first
  int64 count = 0;
  SubTransactionId all_changed_in = InvalidSubTransactionId;
  List* watched = NIL;
  bool wants_refresh = false;
};

// In TopTransactionContext.
TreeChanges* changed_trees = nullptr;

// Another module's commit callback may write after ours has run. Nothing may wait then.
SubTransactionId committing = InvalidSubTransactionId;

TreeChanges* find_changes(Oid table) {
  TreeChanges* changes = changed_trees;
  while (changes != nullptr && changes->table != table) changes = changes->next;
  return changes;
}

TreeChanges& changes_of(Oid table) {
  if (TreeChanges* changes = find_changes(table)) return *changes;
  changed_trees =
      in_context(TopTransactionContext, [&] { return make<TreeChanges>(changed_trees, table); });
  return *changed_trees;
}

void write_log_row(Oid table, int64 slot, Bytes bytes) {
  // Toasting needs a snapshot, and there is none during commit.
  PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
  Store store(table, nullptr, RowExclusiveLock);
  store.insert(slot, bytes);
  store.close();
  PopActiveSnapshot();
}

// Only the current subtransaction's batch may be written: its rollback would take the keys of an
// outer one with it.
Batch* current_batch(const TreeChanges& changes) {
  Batch* batch = changes.batches;
  return batch != nullptr && batch->owner == GetCurrentSubTransactionId() ? batch : nullptr;
}

void drop_current_batch(TreeChanges& changes) {
  if (Batch* batch = current_batch(changes)) {
    changes.batches = batch->next;
    batch->keys.release();
    pfree(batch);
  }
}

void write_current_batch(TreeChanges& changes) {
  const Batch* batch = current_batch(changes);
  // The extension may have been dropped since.
  if (batch != nullptr && OidIsValid(own_objects().tree_store)) {
    write_log_row(changes.table, kLogSlot, batch->keys.bytes());
  }
  drop_current_batch(changes);
}

ByteBuffer& batch_for(TreeChanges& changes, uint32 signature) {
  const Batch* batch = current_batch(changes);
  if (batch != nullptr && boost::endian::load_big_u32(batch->keys.bytes().data()) != signature) {
    write_current_batch(changes);
  }
  if (current_batch(changes) == nullptr) {
    changes.batches = in_context(TopTransactionContext, [&] {
      return make<Batch>(changes.batches, GetCurrentSubTransactionId(), ByteBuffer());
    });
    changes.batches->keys.put_big_endian(signature);
  }
  return changes.batches->keys;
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
  for (TreeChanges* changes = changed_trees; changes != nullptr; changes = changes->next) {
    write_current_batch(*changes);
  }
  committing = GetCurrentSubTransactionId();
}

// From a random tree on, so that it is not always the same ones that find no worker free.
void consider_refreshes() {
  uint64 trees = 0;
  const TreeChanges* changes = nullptr;
  for (const TreeChanges* each = changed_trees; each != nullptr; each = each->next) {
    if (pg_prng_uint64_range(&pg_global_prng_state, 0, trees++) == 0) changes = each;
  }
  for (; trees > 0; --trees) {
    consider_background_refresh(changes->table, changes->count, changes->wants_refresh);
    changes = changes->next != nullptr ? changes->next : changed_trees;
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
  changed_trees = nullptr;
  committing = InvalidSubTransactionId;
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId, void*) {
  if (event == SUBXACT_EVENT_PRE_COMMIT_SUB) write_before_commit();
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  for (TreeChanges* changes = changed_trees; changes != nullptr; changes = changes->next) {
    drop_current_batch(*changes);
    if (changes->all_changed_in >= own) changes->all_changed_in = InvalidSubTransactionId;
  }
}

object_access_hook_type next_object_access_hook = nullptr;

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void* argument) {
  if (next_object_access_hook != nullptr) {
    next_object_access_hook(access, catalog, object, part, argument);
  }
  if (access != OAT_TRUNCATE) return;
  for (TreeChanges* changes = changed_trees; changes != nullptr; changes = changes->next) {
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
  ByteBuffer& batch = batch_for(changes, signature);
  batch.put(key);
  if (batch.size() >= kBatchSize || committing == GetCurrentSubTransactionId()) {
    write_current_batch(changes);
  }
  if (++changes.count % kBulkChanges == 0 && rebuilding_is_cheaper(changes)) {
    log_that_all_changed(changes);
  }
}

void visit_unwritten_batches(Oid table, Callback<void(Bytes)> visit) {
  const TreeChanges* changes = find_changes(table);
  if (changes == nullptr) return;
  for (const Batch* batch = changes->batches; batch != nullptr; batch = batch->next) {
    visit(batch->keys.bytes());
  }
}

void write_batches_for_refresh(Oid table) {
  if (TreeChanges* changes = find_changes(table)) {
    write_current_batch(*changes);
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

#include "pg/tree/transaction.h"

#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/module.h"
#include "pg/tree/launcher.h"

extern "C" {
#include <access/xact.h>
#include <catalog/objectaccess.h>
#include <utils/memutils.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::tree {
namespace {

// A transaction that changes this many rows, and a quarter of the table, stops naming them.
constexpr int64 kBulkChanges = 100'000;

// The recent transactions whose rows this one has replaced.
class ReplacedWriters {
 public:
  void add(TransactionId writer) {
    if (!TransactionIdIsNormal(writer) || TransactionIdPrecedes(writer, TransactionXmin) ||
        std::count(listed_, listed_ + count_, writer) > 0 ||
        TransactionIdIsCurrentTransactionId(writer)) {
      return;
    }
    if (count_ < std::size(listed_)) {
      listed_[count_++] = writer;
    } else if (!TransactionIdIsValid(newest_other_) ||
               TransactionIdFollows(writer, newest_other_)) {
      newest_other_ = writer;
    }
  }

  bool are_seen_by(Snapshot snapshot) const {
    return TransactionIdPrecedes(newest_other_, snapshot->xmin) &&
           std::none_of(listed_, listed_ + count_,
                        [&](TransactionId writer) { return XidInMVCCSnapshot(writer, snapshot); });
  }

 private:
  TransactionId listed_[16];
  size_t count_ = 0;
  TransactionId newest_other_ = InvalidTransactionId;
};

// One tree's share of the current transaction.
struct TreeChanges {
  TreeId tree;
  ChangeBatches batches{tree.trigger};
  int64 count = 0;
  CommandId last_command = InvalidCommandId;  // no change was made by a later one
  ReplacedWriters replaced{};
  SubTransactionId all_changed_in = InvalidSubTransactionId;
  List* watched = NIL;
  Urgency urgency = Urgency::kNone;
};

// In TopTransactionContext.
List* changed_trees = NIL;

// Another module's commit callback may write after ours has run. Nothing may wait then.
SubTransactionId committing = InvalidSubTransactionId;

Job job_after_commit;

TreeChanges* find_changes(TreeId tree) {
  for (TreeChanges* changes : Each<TreeChanges*>(changed_trees)) {
    if (changes->tree.trigger == tree.trigger) return changes;
  }
  return nullptr;
}

TreeChanges& changes_of(TreeId tree) {
  if (TreeChanges* changes = find_changes(tree)) return *changes;
  changed_trees = in_context(TopTransactionContext,
                             [&] { return lappend(changed_trees, make<TreeChanges>(tree)); });
  return *static_cast<TreeChanges*>(llast(changed_trees));
}

void log_that_all_changed(TreeChanges& changes) {
  changes.last_command = GetCurrentCommandId(true);
  changes.batches.write(Kind::kAllChanged, {});
  changes.all_changed_in = GetCurrentSubTransactionId();
}

void call_for_rebuild(TreeChanges& changes) {
  log_that_all_changed(changes);
  changes.urgency = std::max(changes.urgency, Urgency::kDue);
}

bool rebuilding_is_cheaper(const TreeChanges& changes) {
  const std::optional<Store> store = Store::find(changes.tree.trigger);
  const Header* header = store ? read_header(*store, SnapshotSelf) : nullptr;
  return header == nullptr || changes.count > header->root.fingerprint.count / 4;
}

void write_before_commit() {
  for (TreeChanges* changes : Each<TreeChanges*>(changed_trees)) {
    changes->batches.write_current();
  }
  committing = GetCurrentSubTransactionId();
}

// After the commit it would be too late to look at locks, or to fail.
void plan_refreshes(bool is_prepared) {
  for (const TreeChanges* changes : Each<TreeChanges*>(changed_trees)) {
    const bool is_time = is_time_to_refresh(changes->count, changes->batches.patience());
    job_after_commit.add(changes->tree.table,
                         std::max(changes->urgency, is_time ? Urgency::kRoutine : Urgency::kNone));
  }
  if (is_prepared) job_after_commit.awaited = GetTopTransactionIdIfAny();
  job_after_commit.drop_if_no_worker_is_free();
}

void on_transaction_event(XactEvent event, void*) {
  switch (event) {
    case XACT_EVENT_PRE_COMMIT:
    case XACT_EVENT_PRE_PREPARE:
    case XACT_EVENT_PARALLEL_PRE_COMMIT:
      write_before_commit();
      return plan_refreshes(event == XACT_EVENT_PRE_PREPARE);
    case XACT_EVENT_COMMIT:
    case XACT_EVENT_PREPARE:
      job_after_commit.launch();
      break;
    default:
      break;
  }
  changed_trees = NIL;
  committing = InvalidSubTransactionId;
  job_after_commit = {};
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId, void*) {
  if (event == SUBXACT_EVENT_PRE_COMMIT_SUB) write_before_commit();
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  for (TreeChanges* changes : Each<TreeChanges*>(changed_trees)) {
    changes->batches.roll_back(own);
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
    if (list_member_oid(changes->watched, object)) call_for_rebuild(*changes);
  }
}

}  // namespace

void install_change_log() {
  RegisterXactCallback(on_transaction_event, nullptr);
  RegisterSubXactCallback(on_subtransaction_event, nullptr);
  next_object_access_hook = std::exchange(object_access_hook, on_object_access);
}

bool note_change(TreeId tree, TransactionId old_writer) {
  TreeChanges& changes = changes_of(tree);
  changes.replaced.add(old_writer);
  changes.last_command = GetCurrentCommandId(true);
  return changes.all_changed_in == InvalidSubTransactionId;
}

void log_change(TreeId tree, const BatchHeading& heading, const RowChange& change) {
  TreeChanges& changes = changes_of(tree);
  changes.batches.add(heading, change);
  if (committing == GetCurrentSubTransactionId()) changes.batches.write_current();
  if (++changes.count % kBulkChanges == 0 && rebuilding_is_cheaper(changes)) {
    call_for_rebuild(changes);
  }
}

// While there is no key there can be no tree, so this asks for no worker.
void log_change_without_key(TreeId tree) {
  TreeChanges& changes = changes_of(tree);
  ++changes.count;
  log_that_all_changed(changes);
}

bool own_changes_add_up(TreeId tree, Snapshot snapshot, const Header& header) {
  const TreeChanges* changes = find_changes(tree);
  if (changes == nullptr || changes->last_command == InvalidCommandId) return true;
  // A header of its own has merged whatever lies in a file that it leaves.
  for (int log = 0; log < 2 && !header.is_own; ++log) {
    if (changes->batches.has_written_to(log) && !header.places.pending[log].is_in_use) return false;
  }
  return changes->last_command < snapshot->curcid && changes->replaced.are_seen_by(snapshot);
}

void visit_unwritten_batches(TreeId tree, Callback<void(Bytes)> visit) {
  if (const TreeChanges* changes = find_changes(tree)) changes->batches.visit_unwritten(visit);
}

void write_batches_for_refresh(TreeId tree) {
  if (TreeChanges* changes = find_changes(tree)) {
    changes->batches.write_all();
    changes->all_changed_in = InvalidSubTransactionId;
  }
}

void watch_for_truncation(TreeId tree, const List* relations) {
  TreeChanges& changes = changes_of(tree);
  changes.watched =
      in_context(TopTransactionContext, [&] { return list_concat(changes.watched, relations); });
}

void refresh_after_commit(TreeId tree, bool warns_if_none_is_free) {
  TreeChanges& changes = changes_of(tree);
  changes.urgency =
      std::max(changes.urgency, warns_if_none_is_free ? Urgency::kPromised : Urgency::kDue);
}

}  // namespace hellpk::pg::tree

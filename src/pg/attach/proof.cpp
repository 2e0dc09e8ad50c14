#include "pg/attach/proof.h"

#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/module.h"

extern "C" {
#include <access/xact.h>
#include <executor/executor.h>
#include <utils/inval.h>
#include <utils/snapmgr.h>
#include <utils/syscache.h>
}

namespace hellpk::pg {
namespace {

// A plan that is good for one snapshot only depends on this made-up function, which is then
// announced as changed. transientPlan would not do: two snapshots can share an xmin.
constexpr uint32 kSingleUseMark = 0x68656c6c;
bool single_use_plans_exist = false;

ExecutorStart_hook_type next_executor_start = nullptr;

void retire_single_use_plans() {
  if (single_use_plans_exist) CallSyscacheCallbacks(PROCOID, kSingleUseMark);
}

void start_executor(QueryDesc* query, int flags) {
  retire_single_use_plans();
  (next_executor_start != nullptr ? next_executor_start : standard_ExecutorStart)(query, flags);
}

void end_transaction(XactEvent event, void*) {
  if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
    return;
  retire_single_use_plans();
  single_use_plans_exist = false;
}

void make_single_use(PlannerInfo* root) {
  PlanInvalItem* mark = makeNode(PlanInvalItem);
  mark->cacheId = PROCOID;
  mark->hashValue = kSingleUseMark;
  root->glob->invalItems = lappend(root->glob->invalItems, mark);
  single_use_plans_exist = true;
}

// Whether the version of the guarantee's catalog row that the snapshot sees was in force too. A
// row is also rewritten by changes that do not bear on it, such as SET STATISTICS or a rename.
bool held_in_snapshot(const Guarantee& guarantee, Oid table, AttrNumber key, Snapshot snapshot) {
  bool held = false;
  if (OidIsValid(guarantee.constraint)) {
    const auto read = [&](HeapTuple row) {
      held = fields_of<Form_pg_constraint>(row)->convalidated;
    };
    scan_catalog(ConstraintRelationId, ConstraintOidIndexId, Anum_pg_constraint_oid,
                 guarantee.constraint, read, snapshot);
  } else {
    const auto read = [&](HeapTuple row) {
      const auto* column = fields_of<Form_pg_attribute>(row);
      held |= column->attnum == key && column->attnotnull;
    };
    scan_catalog(AttributeRelationId, AttributeRelidNumIndexId, Anum_pg_attribute_attrelid, table,
                 read, snapshot);
  }
  return held;
}

bool covers_query(const PlannerInfo* root, Oid table, AttrNumber key, const Guarantee& guarantee) {
  const TransactionId transaction = guarantee.transaction;
  if (!TransactionIdIsNormal(transaction)) return true;
  if (!ActiveSnapshotSet()) return false;
  // A plan that cannot be retired must suit every snapshot that this transaction still has.
  if (plan_ignores_invalidation(root->planner_cxt) && !IsolationUsesXactSnapshot())
    return TransactionIdPrecedes(transaction, TransactionXmin);
  // Our own validation ran under a later snapshot than a repeatable-read transaction's, or than
  // that of a cursor or a statement which began before it.
  if (TransactionIdIsCurrentTransactionId(transaction))
    return !IsolationUsesXactSnapshot() && guarantee.command < GetActiveSnapshot()->curcid;
  Snapshot snapshot = IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : GetActiveSnapshot();
  return IsMVCCSnapshot(snapshot) && (!XidInMVCCSnapshot(transaction, snapshot) ||
                                      held_in_snapshot(guarantee, table, key, snapshot));
}

}  // namespace

void install_single_use_plans() {
  next_executor_start = ExecutorStart_hook;
  ExecutorStart_hook = start_executor;
  RegisterXactCallback(end_transaction, nullptr);
}

bool plan_may_rely_on(PlannerInfo* root, const RelOptInfo* rel, const Link& link) {
  if (!link.holds) return false;
  const auto [constraint, not_null] = link.guarantees;
  Assert(TransactionIdIsValid(constraint.transaction) &&
         TransactionIdIsValid(not_null.transaction));
  if (!TransactionIdIsNormal(constraint.transaction) &&
      !TransactionIdIsNormal(not_null.transaction))
    return true;
  make_single_use(root);
  const Oid table = root->simple_rte_array[rel->relid]->relid;
  return covers_query(root, table, link.key, constraint) &&
         covers_query(root, table, link.key, not_null);
}

}  // namespace hellpk::pg

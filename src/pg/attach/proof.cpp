#include "pg/attach/proof.h"

#include "pg/common/compat.h"
#include "pg/common/module.h"

extern "C" {
#include <access/table.h>
#include <access/xact.h>
#include <executor/executor.h>
#include <utils/fmgroids.h>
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
bool held_already(const Guarantee& guarantee, Oid table, AttrNumber key, Snapshot snapshot) {
  const bool is_constraint = OidIsValid(guarantee.constraint);
  ScanKeyData keys[2];
  if (is_constraint) {
    ScanKeyInit(&keys[0], Anum_pg_constraint_oid, BTEqualStrategyNumber, F_OIDEQ,
                guarantee.constraint);
  } else {
    ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ, table);
    ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
                Int16GetDatum(key));
  }
  Relation catalog =
      table_open(is_constraint ? ConstraintRelationId : AttributeRelationId, AccessShareLock);
  SysScanDesc scan =
      systable_beginscan(catalog, is_constraint ? ConstraintOidIndexId : AttributeRelidNumIndexId,
                         true, snapshot, is_constraint ? 1 : 2, keys);
  HeapTuple row = systable_getnext(scan);
  const bool held =
      row != nullptr &&
      (is_constraint ? reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row))->convalidated
                     : reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row))->attnotnull);
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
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
                                      held_already(guarantee, table, key, snapshot));
}

const OnLoad on_load{[] {
  next_executor_start = ExecutorStart_hook;
  ExecutorStart_hook = start_executor;
  RegisterXactCallback(end_transaction, nullptr);
}};

}  // namespace

bool plan_may_rely_on(PlannerInfo* root, const RelOptInfo* rel, const Link& link) {
  if (!link.holds) return false;
  const auto [constraint, not_null] = link.guarantees;
  if (!TransactionIdIsNormal(constraint.transaction) &&
      !TransactionIdIsNormal(not_null.transaction))
    return true;
  make_single_use(root);
  const Oid table = root->simple_rte_array[rel->relid]->relid;
  return covers_query(root, table, link.key, constraint) &&
         covers_query(root, table, link.key, not_null);
}

}  // namespace hellpk::pg

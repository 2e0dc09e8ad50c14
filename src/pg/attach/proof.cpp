#include "pg/attach/proof.h"

#include "pg/common/module.h"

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

bool precedes_query(Moment moment) {
  const auto [transaction, command] = moment;
  if (!TransactionIdIsNormal(transaction)) return true;
  if (!ActiveSnapshotSet()) return false;
  // Our own validation ran under a later snapshot than a repeatable-read transaction's, or than
  // that of a cursor or a statement which began before it.
  if (TransactionIdIsCurrentTransactionId(transaction))
    return !IsolationUsesXactSnapshot() && command < GetActiveSnapshot()->curcid;
  Snapshot snapshot = IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : GetActiveSnapshot();
  return IsMVCCSnapshot(snapshot) && !XidInMVCCSnapshot(transaction, snapshot);
}

const OnLoad on_load{[] {
  next_executor_start = ExecutorStart_hook;
  ExecutorStart_hook = start_executor;
  RegisterXactCallback(end_transaction, nullptr);
}};

}  // namespace

bool plan_may_rely_on(PlannerInfo* root, const Link& link) {
  if (!link.holds) return false;
  const auto [constraint, not_null] = link.holds_since;
  if (!TransactionIdIsNormal(constraint.transaction) &&
      !TransactionIdIsNormal(not_null.transaction))
    return true;
  make_single_use(root);
  return precedes_query(constraint) && precedes_query(not_null);
}

}  // namespace hellpk::pg

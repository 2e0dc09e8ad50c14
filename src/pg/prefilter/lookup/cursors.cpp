// The server can neither read backwards through a gate, nor find the row for WHERE CURRENT OF below
// one. Whether it will have to is not known until a plan starts, since one cached plan may serve
// both a cursor and a plain statement. So a cursor runs a copy of its plan without those gates.

#include "pg/prefilter/lookup/cursors.h"

#include <string_view>

#include "pg/base/allocate.h"
#include "pg/base/callback.h"
#include "pg/module.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/lookup/expansion.h"
#include "pg/prefilter/lookup/gate.h"

extern "C" {
#include <executor/executor.h>
#include <optimizer/tlist.h>
#include <tcop/pquery.h>
}

namespace hellpk::pg::prefilter {
namespace {

ExecutorStart_hook_type next_start_hook;

// Follows the nodes that pass on a change of direction, or that WHERE CURRENT OF looks through.
void for_each_exposed_gate(Plan*& plan, Callback<void(Plan*&)> visit) {
  if (plan == nullptr) return;
  if (IsA(plan, CustomScan) && castNode(CustomScan, plan)->methods == &kGateMethods) {
    visit(plan);
  } else if (IsA(plan, Result) || IsA(plan, Limit) || IsA(plan, LockRows)) {
    for_each_exposed_gate(plan->lefttree, visit);
  } else if (IsA(plan, SubqueryScan)) {
    for_each_exposed_gate(castNode(SubqueryScan, plan)->subplan, visit);
  } else if (IsA(plan, Append)) {
    ListCell* cell;
    foreach (cell, castNode(Append, plan)->appendplans) {
      auto* child = static_cast<Plan*>(lfirst(cell));
      for_each_exposed_gate(child, visit);
      lfirst(cell) = child;
    }
  }
}

// A gate returns its child's rows as they are, so the child can take its place.
void remove_gate(Plan*& gate) {
  const CustomScan* node = castNode(CustomScan, gate);
  report_unused(linitial_oid(static_cast<List*>(list_nth(node->custom_private, kGateIndexes))),
                kCursorReason);
  auto* child = static_cast<Plan*>(linitial(node->custom_plans));
  apply_tlist_labeling(child->targetlist, gate->targetlist);
  child->initPlan = list_concat(child->initPlan, gate->initPlan);
  child->extParam = gate->extParam;
  child->allParam = gate->allParam;
  gate = child;
}

// The portal of a PL/pgSQL FOR loop has a generated name that the function never learns. Declared
// cursors, which may have such a name too, ask for a fast start.
bool is_named_cursor(const PlannedStmt* statement) {
  return starts_in_cursor() && list_member_ptr(ActivePortal->stmts, statement) &&
         ((ActivePortal->cursorOptions & CURSOR_OPT_FAST_PLAN) != 0 ||
          !std::string_view(ActivePortal->name).starts_with("<unnamed portal "));
}

// With FOR UPDATE, WHERE CURRENT OF asks the row locks and not the scans.
bool needs_plain_scans(PlannedStmt* statement, int flags) {
  const bool positioned = statement->rowMarks == NIL && is_named_cursor(statement);
  if (!positioned && (flags & EXEC_FLAG_BACKWARD) == 0) return false;
  bool any = false;
  for_each_exposed_gate(statement->planTree, [&](Plan*&) { any = true; });
  return any;
}

void start_executor(QueryDesc* query, int flags) {
  const bool positioned = is_named_cursor(query->plannedstmt);
  if (needs_plain_scans(query->plannedstmt, flags)) {
    PlannedStmt* plain = query->plannedstmt = copy_of(query->plannedstmt);
    plain->planTree = static_cast<Plan*>(copyObjectImpl(plain->planTree));
    for_each_exposed_gate(plain->planTree, [](Plan*& gate) { remove_gate(gate); });
  }
  start_with_lookups_expanded(query, flags, positioned, next_start_hook);
}

}  // namespace

void install_executor_start() {
  next_start_hook = ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
  ExecutorStart_hook = start_executor;
}

bool starts_in_cursor() {
  return ActivePortal != nullptr && ActivePortal->visible && ActivePortal->name[0] != '\0';
}

}  // namespace hellpk::pg::prefilter

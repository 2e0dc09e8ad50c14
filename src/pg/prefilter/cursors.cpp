#include "pg/prefilter/cursors.h"

#include "pg/common/module.h"

extern "C" {
#include <optimizer/planner.h>
#include <tcop/pquery.h>
}

namespace hellpk::pg::prefilter {
namespace {

constexpr int kUnknown = -1;

planner_hook_type next_planner_hook;
int cursor_options = kUnknown;

PlannedStmt* plan_noting_options(Query* query, const char* text, int options,
                                 ParamListInfo parameters) {
  const int outer_options = cursor_options;
  cursor_options = options;
  PlannedStmt* plan = nullptr;
  PG_TRY();
  { plan = next_planner_hook(query, text, options, parameters); }
  PG_FINALLY();
  { cursor_options = outer_options; }
  PG_END_TRY();
  return plan;
}

const OnLoad on_load{[] {
  next_planner_hook = planner_hook != nullptr ? planner_hook : standard_planner;
  planner_hook = plan_noting_options;
}};

}  // namespace

bool is_planning_cursor(const PlannerInfo* root) {
  if (cursor_options != kUnknown) return (cursor_options & CURSOR_OPT_FAST_PLAN) != 0;

  // The library was loaded during this very planning, too late for the hook.
  if (ActivePortal != nullptr && ActivePortal->commandTag == CMDTAG_DECLARE_CURSOR) return true;
  while (root->parent_root != nullptr) root = root->parent_root;
  return root->tuple_fraction > 0 && root->parse->limitCount == nullptr;
}

bool cursor_needs_plain_scans(const PlannerInfo* root) {
  if (!is_planning_cursor(root)) return false;
  for (const PlannerInfo* level = root; level != nullptr; level = level->parent_root) {
    // A level that has no tables yet is planning a subquery inside an expression.
    if (level->simple_rel_array == nullptr || level->parse->rowMarks != NIL ||
        level->parse->hasAggs || bms_membership(level->all_baserels) == BMS_MULTIPLE) {
      return false;
    }
  }
  return true;
}

}  // namespace hellpk::pg::prefilter

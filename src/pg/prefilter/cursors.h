// Tells the planner's hooks whether the query belongs to a cursor.
#pragma once

#include "pg/common/server.h"

extern "C" {
#include <nodes/pathnodes.h>
}

namespace hellpk::pg::prefilter {

bool is_planning_cursor(const PlannerInfo* root);

// Whether the cursor may be read backwards, or named in WHERE CURRENT OF, through this query
// level's scans. The server can do neither through a gate.
bool cursor_needs_plain_scans(const PlannerInfo* root);

}  // namespace hellpk::pg::prefilter

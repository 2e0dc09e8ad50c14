// Whether a plan may rely on a link.
#pragma once

#include "pg/attach/attachment.h"

extern "C" {
#include <nodes/pathnodes.h>
}

namespace hellpk::pg {

// Validation looks only at the latest rows, so a snapshot older than the constraint can still see
// rows that break it. While one may exist, this also keeps the plan from being reused.
bool plan_may_rely_on(PlannerInfo* root, const RelOptInfo* rel, const Link& link);

}  // namespace hellpk::pg

// Key ranges for the arms of an OR, such as `parent = a OR family = b OR id = c`.
#pragma once

#include "pg/attach/attachment.h"

extern "C" {
#include <nodes/pathnodes.h>
}

namespace hellpk::pg {

// Adds bitmap scans that unite the arms' ranges with whatever other indexes give for other arms.
void add_alternative_paths(PlannerInfo* root, const IndexOptInfo* index,
                           const Attachment& attachment);

}  // namespace hellpk::pg

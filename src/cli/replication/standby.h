// Tells a physical standby of the other side from one whose history has parted from it.
#pragma once

#include "cli/db/databases.h"

namespace hellpk::cli {

// Whether both databases come from one, by a base backup or a copy of its files.
bool are_physical_copies(const Databases& databases);

// `standby` must be in recovery. In doubt the answer is yes, which costs at worst a wait and an
// error; a wrong no would let a repair undo a primary's newest changes.
bool may_follow_other_side(const Databases& databases, Side standby);

}  // namespace hellpk::cli

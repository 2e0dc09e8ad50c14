// Keeps the log short with no scheduler: now and then a committing writer starts a background
// worker, which refreshes the tree and exits.
#pragma once

#include "pg/base/server.h"

namespace hellpk::pg::tree {

// Call after a commit that logged this many changes. It neither waits nor fails.
void consider_background_refresh(Oid table, int64 changes, bool is_due);

}  // namespace hellpk::pg::tree

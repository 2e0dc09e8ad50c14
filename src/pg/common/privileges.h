// The two privilege rules that every function taking a table follows. Check before locking, so
// that a stranger cannot queue for a lock.
#pragma once

#include "pg/common/server.h"

namespace hellpk::pg {

// For revealing anything about rows: needs SELECT on the whole table, and no row security in force.
void require_read_of_all_rows(Oid table);

// For changing or maintaining a table's objects.
void require_ownership(Oid relation);

}  // namespace hellpk::pg

// The privileges, locks and snapshot under which a table's rows are read.
#pragma once

#include "pg/base/callback.h"
#include "pg/base/server.h"

namespace hellpk::pg {

// Checks that the caller may read all the table's rows, then locks it against changes of shape.
void lock_for_reading(Oid table);

// Does that, locks the partitions too, and runs `body` under an active snapshot that sees the rows.
// A function's snapshot is older than its locks, and finds a table empty that was truncated or
// rewritten in between. READ COMMITTED then takes a new one; the other levels raise an error.
void read_table(Oid table, Callback<void()> body);

}  // namespace hellpk::pg

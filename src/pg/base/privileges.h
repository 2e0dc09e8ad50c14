// The privilege rules that every function taking a table follows. Check before locking, so that a
// stranger cannot queue for a lock.
#pragma once

#include "pg/base/callback.h"
#include "pg/base/server.h"

extern "C" {
#include <utils/relcache.h>
}

namespace hellpk::pg {

// The server checks this when it looks up a name, which a caller who passes an OID never does.
void require_usage_of_schema(Oid relation);

// For revealing anything about rows: needs SELECT on the whole table, USAGE on its schema, and no
// row security in force.
void require_read_of_all_rows(Oid table);
bool may_read_all_rows(Oid table);

// For figures that show no value: the same, or membership of pg_stat_scan_tables.
void require_right_to_monitor(Oid table);

// For changing or maintaining a table's objects.
void require_ownership(Oid relation);

// For code that the table's owner chose, such as an index's predicate. It gets the owner's rights,
// not the caller's, under the restrictions of index maintenance. The caller's search_path does not
// reach it, and no setting that it changes outlives it. That is too little for code in SQL or a
// procedural language: see user_code.h.
void run_as_owner(Relation table, Callback<void()> body);

// For a caller who lacks the owner's rights, where user code would have to run with them.
[[noreturn]] void refuse_user_code(Oid table, const char* what);

}  // namespace hellpk::pg

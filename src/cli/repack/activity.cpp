#include "cli/repack/activity.h"

#include <thread>

namespace hellpk::cli::repack {
namespace {

// The advisory lock that pg_repack holds on a table from start to end.
std::string lock_key(const Table& table) {
  return "16185446, (" + table.oid + "::bigint - 2147483648)::integer";
}

}  // namespace

std::optional<std::string> current_step(Connection& database, const Table& table) {
  const Result found = database.query(R"(
    SELECT CASE WHEN query ~ '^INSERT INTO repack' THEN 'copying the rows in key order'
                WHEN query ~ '^CREATE (UNIQUE )?INDEX' THEN 'building indexes'
                WHEN query ~ 'repack_apply' THEN 'replaying changes'
                WHEN query ~ '^SELECT pid FROM pg_locks' THEN 'waiting for other transactions'
                WHEN query ~ '^LOCK TABLE' THEN 'waiting for a lock'
                WHEN query ~ '^ANALYZE' THEN 'analyzing'
                ELSE '' END
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND datname = current_database()
      AND (classid::integer, objid::integer) = ()" +
                                      lock_key(table) + ")");
  return found.rows() > 0 ? std::optional(found.text(0, 0)) : std::nullopt;
}

bool has_work_objects(Connection& database, const Table& table) {
  return database
      .query(R"(
        SELECT EXISTS (SELECT FROM pg_type JOIN pg_namespace ON pg_namespace.oid = typnamespace
                       WHERE nspname = 'repack'
                         AND typname IN ('pk_' || $1, 'log_' || $1, 'table_' || $1)))",
             {table.oid})
      .boolean(0, 0);
}

void drop_work_objects(Connection& database, const Table& table, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;;) {
    try {
      // 4 stands for all of its objects.
      database.execute("SET LOCAL lock_timeout = '500ms'; SELECT pg_advisory_xact_lock(" +
                       lock_key(table) + "); SELECT repack.repack_drop(" + table.oid + ", 4)");
      return;
    } catch (const DatabaseError& error) {
      if (error.sqlstate() != "55P03") throw;  // lock_not_available
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      throw std::runtime_error(
          "pg_repack's trigger and work tables remain, because the table stayed in use\n"
          "HINT: They grow with every write. Run this command again to remove them.");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
}

}  // namespace hellpk::cli::repack

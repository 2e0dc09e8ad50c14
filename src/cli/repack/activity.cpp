#include "cli/repack/activity.h"

#include <thread>

namespace hellpk::cli::repack {
namespace {

// The advisory lock that pg_repack holds on a table from start to end.
std::string lock_key(const Table& table) {
  return "16185446, (" + table.oid + "::bigint - 2147483648)::integer";
}

constexpr const char* kProcessQuery = R"(
  SELECT concat_ws(', ', 'role ' || quote_ident(usename),
                   'application "' || nullif(application_name, '') || '"',
                   'in a transaction for ' || date_trunc('second', now() - xact_start))
  FROM pg_stat_activity WHERE pid = $1)";

constexpr const char* kLockHolderQuery = R"(
  SELECT pid FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
  WHERE relation = $1 AND granted AND pid IS DISTINCT FROM pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  ORDER BY xact_start NULLS FIRST LIMIT 1)";

// Unless the extension is installed, a schema named "repack" may be anybody's.
constexpr const char* kWorkObjectsQuery = R"(
  SELECT FROM pg_type JOIN pg_namespace ON pg_namespace.oid = typnamespace
  WHERE nspname = 'repack' AND typname IN ('pk_' || $1, 'log_' || $1, 'table_' || $1)
    AND EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_repack'))";

}  // namespace

bool Activity::is_replaying() const { return step == "replaying changes"; }

std::optional<Activity> current_activity(Connection& database, const Table& table) {
  const Result found = database.query(R"(
    SELECT pid,
           CASE WHEN query ~ '^INSERT INTO repack' THEN 'copying the rows in key order'
                WHEN query ~ '^CREATE (UNIQUE )?INDEX' THEN 'building indexes'
                WHEN query ~ 'repack_apply' THEN 'replaying changes'
                WHEN query ~ '^LOCK TABLE' THEN 'waiting for a lock'
                WHEN query ~ '^ANALYZE' THEN 'analyzing'
                ELSE '' END
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND datname = current_database()
      AND (classid::integer, objid::integer) = ()" +
                                      lock_key(table) + ")");
  if (found.rows() == 0) return std::nullopt;
  return Activity{found.text(0, 0), found.text(0, 1)};
}

// Counting a long log would slow the replay. Its numbers have gaps only where a writer rolled back.
std::optional<Backlog> measure_backlog(Connection& database, const Table& table) {
  try {
    const Result found = database.query(
        "SELECT coalesce(min(id), 0), coalesce(max(id) - min(id) + 1, 0) FROM repack.log_" +
        table.oid);
    return Backlog{found.integer(0, 0), found.integer(0, 1)};
  } catch (const DatabaseError& error) {
    if (error.sqlstate() != "42P01") throw;  // undefined_table
    return std::nullopt;
  }
}

std::string describe_process(Connection& database, const std::string& pid) {
  const Result found = database.query(kProcessQuery, {pid});
  const bool is_known = found.rows() > 0 && !found.view(0, 0).empty();
  return "process " + pid + (is_known ? " (" + found.text(0, 0) + ')' : "");
}

std::string lock_holder_detail(Connection& database, const Table& table) {
  const Result found = database.query(kLockHolderQuery, {table.oid});
  if (found.rows() == 0) return "";
  return "\nDETAIL: The table is in use by " +
         (found.is_null(0, 0) ? "a prepared transaction"
                              : describe_process(database, found.text(0, 0))) +
         '.';
}

bool has_work_objects(Connection& database, const Table& table) {
  return database.query(kWorkObjectsQuery, {table.oid}).rows() > 0;
}

void drop_work_objects(Connection& database, const Table& table, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;;) {
    try {
      // 4 stands for all of its objects.
      database.execute("SET LOCAL lock_timeout = '500ms'; SELECT pg_advisory_xact_lock(" +
                       lock_key(table) + "); SELECT repack.repack_drop(" + table.oid + "::oid, 4)");
      return;
    } catch (const DatabaseError& error) {
      if (error.sqlstate() != "55P03") throw;  // lock_not_available
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      throw std::runtime_error(
          "pg_repack's trigger and work tables remain, because the table stayed in use" +
          lock_holder_detail(database, table) +
          "\nHINT: They grow with every write. Run this command again to remove them.");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
}

}  // namespace hellpk::cli::repack

#include "cli/repack/refusals.h"

#include "cli/base/text.h"
#include "cli/catalog/table.h"

namespace hellpk::cli::repack {
namespace {

// Each query gives a message and a hint for every reason to refuse.
constexpr const char* kDatabaseRefusals = R"(
  SELECT 'the server is a standby', 'Connect to its primary.' WHERE pg_is_in_recovery()
  UNION ALL
  SELECT 'pg_repack needs a superuser', 'Connect as one.'
  WHERE current_setting('is_superuser') = 'off'
  UNION ALL
  SELECT 'extension "pg_repack" is not installed in this database',
         'Install pg_repack on the server, then run CREATE EXTENSION pg_repack.'
  WHERE NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_repack')
  UNION ALL
  SELECT format('publication %I would send pg_repack''s work tables to its subscribers, and stall them',
                pubname),
         'Publish tables by name or by schema, or use CLUSTER.'
  FROM pg_publication WHERE puballtables)";

// pg_repack puts schema public on its search path, and many of its calls need a cast or are
// polymorphic, so a closer match there would be chosen. The list has the calls of its program;
// those of its SQL functions are in their source.
constexpr const char* kLookAlikeRefusals = R"(
  WITH called (name) AS (
    SELECT unnest('{array_agg, count, current_database, current_setting, pg_advisory_unlock,
                    pg_backend_pid, pg_cancel_backend, pg_get_indexdef, pg_terminate_backend,
                    pg_try_advisory_lock, quote_ident, set_config, to_regclass}'::name[])
    UNION SELECT lower(call[1]) FROM pg_proc, regexp_matches(prosrc, '(\w+)\s*\(', 'g') AS call
          WHERE pronamespace = to_regnamespace('repack')),
  look_alike (object, owner) AS (
    SELECT 'function ' || oid::regprocedure, proowner FROM pg_proc
    WHERE pronamespace = to_regnamespace('public') AND proname IN (TABLE called)
      AND proname IN (SELECT proname FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace)
    UNION ALL
    SELECT 'operator ' || oid::regoperator, oprowner FROM pg_operator
    WHERE oprnamespace = to_regnamespace('public')
      AND oprname IN (SELECT oprname FROM pg_operator WHERE oprnamespace = 'pg_catalog'::regnamespace))
  SELECT format('pg_repack could run %s as a superuser, in place of the built-in one, and it belongs to role %I',
                object, rolname),
         'Move it out of schema public, have a superuser vet and own it, or use CLUSTER.'
  FROM look_alike JOIN pg_roles ON pg_roles.oid = owner WHERE NOT rolsuper ORDER BY object LIMIT 3)";

// pg_repack finds a changed row by all the columns of one unique index, those of INCLUDE too, and
// skips the change if one is NULL. Since 1.5.1 it makes sure of the key columns alone, and it takes
// a NOT NULL that is NOT VALID at its word. Where it picks no index, the primary key tells why.
constexpr const char* kIdentityRefusals = R"(
  WITH picked AS (SELECT indexrelid FROM repack.primary_keys WHERE indrelid = $1)
  SELECT format('column %I of index %s may be NULL, and pg_repack would lose updates and deletes of such rows',
                attname, indexrelid::regclass),
         CASE WHEN attnotnull THEN 'Validate its NOT NULL constraint, or use CLUSTER.'
              ELSE 'Make it NOT NULL, take it out of the index, or use CLUSTER.' END
  FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
  WHERE indrelid = $1 AND coalesce(indexrelid = (TABLE picked), indisprimary)
    AND (NOT attnotnull OR EXISTS (
          SELECT FROM pg_constraint
          WHERE conrelid = indrelid AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated))
  UNION ALL
  SELECT 'it has no primary key, nor a unique index on NOT NULL columns', 'Add one, or use CLUSTER.'
  WHERE NOT EXISTS (TABLE picked)
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = $1 AND indisprimary))";

// pg_repack logs a statement's changes from an AFTER trigger, when the statement ends. A write by
// one of its row triggers is thus logged before the earlier write that it overwrites. An AFTER
// trigger can do little but write somewhere, so each is suspect; a BEFORE trigger mostly fills in
// its row, and passes if its source plainly writes nothing. A foreign key's action is safe, since
// its events join those of the outer statement.
constexpr const char* kTriggerRefusals = R"(
  SELECT format('row trigger %I may write to this table, and pg_repack would then lose that write', tgname),
         format('If it never does, pass --trust-trigger %s. Otherwise use CLUSTER.', tgname)
  FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid JOIN pg_language l ON l.oid = prolang
  WHERE tgrelid = $1 AND tgtype & 1 = 1 AND tgenabled <> 'D' AND NOT tgisinternal
    AND tgfoid NOT IN {own_functions} AND pronamespace <> 'repack'::regnamespace
    AND tgname <> ALL ($2::name[]) AND quote_ident(tgname) <> ALL ($2::name[]::text[])
    AND (tgtype & 2 = 0 OR lanname <> 'plpgsql' AND pronamespace <> 'pg_catalog'::regnamespace
         OR prosrc ~* '\m(execute|call|(insert|merge)\M[^;]*\minto|delete\M[^;]*\mfrom|update\M[^;]*\mset)\M'
         OR EXISTS (SELECT FROM pg_proc called
                    WHERE called.provolatile = 'v' AND called.pronamespace <> 'pg_catalog'::regnamespace
                      AND called.prorettype <> 'trigger'::regtype AND called.oid NOT IN {own_functions}
                      AND strpos(lower(p.prosrc), lower(called.proname::text COLLATE "default")) > 0))
  ORDER BY tgname)";

// The columns that may be why the table has no TOAST table.
constexpr const char* kPlainColumns = R"(
  SELECT quote_ident(attname)
  FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid JOIN pg_type ON pg_type.oid = atttypid
  WHERE pg_class.oid = $1 AND reltoastrelid = 0 AND attstorage = 'p' AND typstorage <> 'p'
  ORDER BY atttypmod < 0 DESC, atttypmod DESC, attnum)";

constexpr const char* kTableRefusals = R"(
  WITH indexes AS (SELECT *, indexrelid::regclass AS name FROM pg_index WHERE indrelid = $1)
  SELECT 'it is unlogged, and pg_repack takes only logged tables', 'Use CLUSTER.'
  FROM pg_class WHERE oid = $1 AND relpersistence <> 'p'
  UNION ALL
  SELECT format('it uses access method %I, and pg_repack would write it with the default one', amname),
         'Use CLUSTER.'
  FROM pg_class JOIN pg_am ON pg_am.oid = relam
  WHERE pg_class.oid = $1 AND amname <> current_setting('default_table_access_method')
  UNION ALL
  SELECT format('index %s is invalid, and pg_repack would leave it pointing at the wrong rows', name),
         'Drop it, reindex it, or wait until it is built.'
  FROM indexes WHERE NOT indisvalid
  UNION ALL
  SELECT format('the constraint on index %s is deferrable, and pg_repack cannot replay changes that defer it',
                name),
         'Make it NOT DEFERRABLE, or use CLUSTER.'
  FROM indexes WHERE indisunique AND NOT indimmediate
  UNION ALL
  SELECT format('it is marked to be clustered on %s, which is not in key order', name),
         'If key order is what you want, run ALTER TABLE ... SET WITHOUT CLUSTER.'
  FROM indexes LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
  WHERE indisclustered AND quote_ident(attname) IS DISTINCT FROM $2)";

// The columns by which pg_repack finds the row that a concurrent update or delete changed.
constexpr const char* kIdentityColumns = R"(
  SELECT quote_ident(attname), format_type(atttypid, NULL)
  FROM repack.primary_keys JOIN pg_index USING (indrelid, indexrelid)
  JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
  WHERE indrelid = $1)";

void refuse(const Result& reasons) {
  std::string message;
  for (int row = 0; row < reasons.rows(); ++row) {
    if (row > 0) message += "\nAlso, ";
    message += reasons.text(row, 0) + "\nHINT: " + reasons.text(row, 1);
  }
  if (!message.empty()) throw std::runtime_error(message);
}

// pg_repack writes a bare `=` under a search path of its own, so try just that.
bool can_compare(Connection& database, const Table& table, const std::string& column) {
  try {
    database.execute("SET LOCAL search_path = pg_catalog, pg_temp, public; SELECT " + column +
                     " = " + column + " FROM " + table.name + " WHERE false");
    return true;
  } catch (const DatabaseError& error) {
    if (error.sqlstate() != "42883" && error.sqlstate() != "42725") throw;  // none, or ambiguous
    return false;
  }
}

void refuse_identity_column(Connection& database, const Table& table, const std::string& name,
                            const std::string& type) {
  // It pastes these names into a string literal unescaped.
  if (name.find('\'') != name.npos) {
    throw std::runtime_error("pg_repack cannot handle the apostrophe in the name of column " +
                             name + "\nHINT: Rename the column, or use CLUSTER.");
  }
  if (!can_compare(database, table, name)) {
    throw std::runtime_error(
        "pg_repack would fail at the first update or delete: it finds no \"=\" for column " + name +
        " of type " + type +
        "\nHINT: It looks only in the schemas pg_catalog and public. Use CLUSTER.");
  }
}

// pg_repack makes its copy before it sets the columns' storage, and cannot swap a table that has no
// TOAST table for one that has. Whether the copy gets one is the server's decision, so make one.
void refuse_if_only_the_copy_has_toast(Connection& database, const Table& table) {
  const Result plain = database.query(kPlainColumns, {table.oid});
  if (plain.rows() == 0) return;
  const Result copy = database.execute(
      "CREATE TEMP TABLE hellpk_copy ON COMMIT DROP AS TABLE ONLY " + table.name +
      " WITH NO DATA;"
      "SELECT reltoastrelid <> 0 FROM pg_class WHERE oid = 'pg_temp.hellpk_copy'::regclass");
  if (!copy.boolean(0, 0)) return;
  throw std::runtime_error(
      "it has no TOAST table, and pg_repack could not swap it for a copy that has one\n"
      "HINT: Run ALTER TABLE " +
      table.name + " ALTER " + plain.text(0, 0) +
      " SET STORAGE EXTENDED, which adds one, and then set it back to PLAIN. Or use CLUSTER.");
}

}  // namespace

void refuse_if_unsafe(Connection& database, const Table& table,
                      const std::vector<std::string>& trusted_triggers) {
  if (!database.has_own_session()) {
    throw std::runtime_error(
        "the connection goes through a pooler, and pg_repack would leave its settings and locks in "
        "sessions that others use\nHINT: Connect to the server directly.");
  }
  refuse(database.query(kDatabaseRefusals));
  refuse(database.query(kLookAlikeRefusals));
  refuse(database.query(kTableRefusals, {table.oid, table.key}));
  refuse(database.query(kIdentityRefusals, {table.oid}));
  refuse(database.query(fill(kTriggerRefusals, {{"own_functions", kOwnFunctions}}),
                        {table.oid, array_text(trusted_triggers)}));
  refuse_if_only_the_copy_has_toast(database, table);
  const Result columns = database.query(kIdentityColumns, {table.oid});
  for (int row = 0; row < columns.rows(); ++row) {
    refuse_identity_column(database, table, columns.text(row, 0), columns.text(row, 1));
  }
}

}  // namespace hellpk::cli::repack

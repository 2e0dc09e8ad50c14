#include "cli/repack/obstacles.h"

namespace hellpk::cli::repack {
namespace {

// Each query gives a message and a hint for every obstacle.
constexpr const char* kDatabaseObstacles = R"(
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

constexpr const char* kTableObstacles = R"(
  WITH indexes AS (SELECT *, indexrelid::regclass AS name FROM pg_index WHERE indrelid = $1)
  SELECT 'it is unlogged, and pg_repack takes only logged tables', 'Use CLUSTER.'
  FROM pg_class WHERE oid = $1 AND relpersistence <> 'p'
  UNION ALL
  SELECT format('it uses access method %I, and pg_repack would write it with the default one', amname),
         'Use CLUSTER.'
  FROM pg_class JOIN pg_am ON pg_am.oid = relam
  WHERE pg_class.oid = $1 AND amname <> current_setting('default_table_access_method')
  UNION ALL
  SELECT 'it has no primary key, nor a unique index on NOT NULL columns', 'Add one, or use CLUSTER.'
  WHERE NOT EXISTS (SELECT FROM repack.primary_keys WHERE indrelid = $1)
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

void refuse(const Result& obstacles) {
  std::string message;
  for (int row = 0; row < obstacles.rows(); ++row) {
    if (row > 0) message += "\nAlso, ";
    message += obstacles.text(row, 0) + "\nHINT: " + obstacles.text(row, 1);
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

}  // namespace

void refuse_obstacles(Connection& database, const Table& table) {
  refuse(database.query(kDatabaseObstacles));
  refuse(database.query(kTableObstacles, {table.oid, table.key}));
  const Result columns = database.query(kIdentityColumns, {table.oid});
  for (int row = 0; row < columns.rows(); ++row) {
    refuse_identity_column(database, table, columns.text(row, 0), columns.text(row, 1));
  }
}

}  // namespace hellpk::cli::repack

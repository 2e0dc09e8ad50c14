#include "cli/compare/catalog.h"

#include <algorithm>
#include <map>

#include "cli/compare/text.h"

namespace hellpk::cli {

namespace {

constexpr const char* kTableQuery = R"(
  SELECT format('%s.%I', relnamespace::regnamespace, relname), relkind,
         has_table_privilege(oid, 'SELECT'), row_security_active(oid),
         (SELECT (indkey::int2[])[:indnkeyatts - 1] FROM pg_index
          WHERE indrelid = $1 AND (indisprimary OR indisreplident)
          ORDER BY indisprimary DESC LIMIT 1),
         relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = $1)
  FROM pg_class WHERE oid = $1)";

// `layer` unwraps domains and arrays, from the outside in.
constexpr const char* kColumnsQuery = R"(
  WITH RECURSIVE layer AS (
    SELECT attnum AS number, 0 AS depth, atttypid AS type, NULL::oid AS base, '' AS brackets
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT number, depth + 1, t.* FROM layer, LATERAL (
      SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
             CASE typtype WHEN 'd' THEN base ELSE coalesce(base, oid) END,
             CASE typtype WHEN 'd' THEN brackets ELSE brackets || '[]' END
      FROM pg_type WHERE oid = type AND (typtype = 'd' OR typcategory = 'A') OFFSET 0) t)
  SELECT DISTINCT ON (number)
         attname, quote_ident(attname), format_type(atttypid, atttypmod),
         format_type(coalesce(base, type), -1),
         (SELECT CASE WHEN typname IN ('int2', 'int4', 'int8') THEN 'int8'
                      WHEN typname = 'varchar' THEN 'text'
                      WHEN typtype IN ('c', 'e') THEN typtype::text
                      ELSE typname END
          FROM pg_type WHERE oid = type) || brackets,
         attgenerated <> '', attidentity = 'a', array_position($2::int2[], attnum)
  FROM layer JOIN pg_attribute ON attrelid = $1 AND attnum = number
  ORDER BY number, depth DESC)";

constexpr const char* kAllTablesQuery = R"(
  SELECT format('%I.%I', nspname, relname)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND NOT relispartition
    AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    AND NOT EXISTS (SELECT FROM pg_depend
                    WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))";

}  // namespace

const Column* Table::find(const std::string& column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

Table describe_table(Connection& connection, const std::string& name) {
  const std::optional<std::string> oid = connection.find_relation(name);
  if (!oid) {
    const bool folded = name.find('"') == std::string::npos &&
                        std::ranges::any_of(name, [](char c) { return c >= 'A' && c <= 'Z'; });
    connection.fail(
        "table " + name + " does not exist" +
        (folded ? "\nHINT: Capitals need double quotes that the shell keeps, as in '\"Orders\"'."
                : ""));
  }

  const Result about = connection.query(kTableQuery, {*oid});
  if (about.rows() == 0) connection.fail("table " + name + " was dropped");
  Table table{*oid, about.text(0, 0), about.view(0, 1)[0], about.boolean(0, 5), {}, {}};
  if (table.kind != 'r' && table.kind != 'p' && table.kind != 'm') {
    connection.fail(table.name + " is not a table or a materialized view");
  }
  if (!about.boolean(0, 2)) connection.fail("permission denied for table " + table.name);
  if (about.boolean(0, 3)) {
    connection.fail("row security may hide rows of " + table.name +
                    "\nHINT: Connect as a role that has BYPASSRLS.");
  }

  const Result columns = connection.query(kColumnsQuery, {*oid, about.optional_text(0, 4)});
  std::map<int64_t, std::string> key;
  for (int row = 0; row < columns.rows(); ++row) {
    table.columns.push_back({columns.text(row, 0), columns.text(row, 1), columns.text(row, 2),
                             columns.text(row, 3), columns.text(row, 4), columns.boolean(row, 5),
                             columns.boolean(row, 6)});
    if (!columns.is_null(row, 7)) key[columns.integer(row, 7)] = columns.text(row, 0);
  }
  for (const auto& [position, column] : key) table.key.push_back(column);
  return table;
}

std::string about_family(const char* query) {
  return fill(query,
              {{"family", R"((SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)
                                     UNION SELECT relid FROM pg_partition_ancestors($1::oid)))"}});
}

std::vector<std::string> list_tables(Connection& connection) {
  return connection.query(kAllTablesQuery).column(0);
}

}  // namespace hellpk::cli

#include "cli/compare/catalog.h"

#include <algorithm>

namespace hellpk::cli {

namespace {

constexpr const char* kTableQuery = R"(
  SELECT format('%s.%I', relnamespace::regnamespace, relname), relkind,
         has_table_privilege(oid, 'SELECT'), row_security_active(oid),
         relhassubclass OR relispartition
  FROM pg_class WHERE oid = $1)";

// Other sessions' temporary heirs are invisible to a query.
constexpr const char* kDescendantsQuery = R"(
  WITH RECURSIVE descendant (oid) AS (
    SELECT inhrelid FROM pg_inherits WHERE inhparent = $1::oid
    UNION SELECT inhrelid FROM descendant JOIN pg_inherits ON inhparent = oid)
  SELECT oid, format('%s.%I', relnamespace::regnamespace, relname)
  FROM descendant JOIN pg_class USING (oid) WHERE relpersistence <> 't')";

constexpr const char* kAncestorsQuery = R"(
  SELECT relid::oid FROM pg_partition_ancestors($1::oid) WHERE relid::oid <> $1::oid)";

// An heir does not inherit the primary key, but has its columns.
constexpr const char* kKeyQuery = R"(
  WITH RECURSIVE lineage (oid, depth) AS (
    SELECT $1::oid, 0
    UNION ALL SELECT inhparent, depth + 1 FROM lineage JOIN pg_inherits ON inhrelid = oid)
  SELECT attname
  FROM (SELECT indrelid, (indkey::int2[])[:indnkeyatts - 1] AS numbers
        FROM lineage JOIN pg_index ON indrelid = oid WHERE indisprimary OR indisreplident
        ORDER BY depth, indisprimary DESC, oid LIMIT 1) chosen
  JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (numbers)
  ORDER BY array_position(numbers, attnum))";

// `part` takes each column's type apart, through domains, arrays, composites and ranges.
// The encoding names no types, so it is the leaves, and the paths to them, that must agree.
constexpr const char* kColumnsQuery = R"(
  WITH RECURSIVE part AS (
    SELECT attnum AS number, atttypid AS type, '' COLLATE "C" AS path, '{}'::int2[] AS place
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT number, inside.type, path || step, place || field
    FROM part, LATERAL (SELECT * FROM pg_type WHERE oid = part.type OFFSET 0) t, LATERAL (
      SELECT typbasetype, '', 0::int2 WHERE typtype = 'd'
      UNION ALL SELECT typelem, '[]', 0::int2 WHERE typtype <> 'd' AND typcategory = 'A' AND typelem <> 0
      UNION ALL SELECT atttypid, '.' || quote_literal(attname), attnum FROM pg_attribute
                WHERE typtype = 'c' AND attrelid = typrelid AND attnum > 0 AND NOT attisdropped
      UNION ALL SELECT rngsubtype, '<' || typtype::text || '>', 0::int2 FROM pg_range
                WHERE typtype IN ('r', 'm') AND t.oid IN (rngtypid, rngmultitypid)
      ) inside (type, step, field)),
  shape AS (
    SELECT number, min(type) FILTER (WHERE path = '' AND typtype <> 'd') AS base,
           string_agg(leaf, ',' ORDER BY path) AS encoding, string_agg(leaf, ',' ORDER BY place) AS layout,
           bool_or(typtype = 'e') AS holds_enum,
           bool_or(typname ~ '^reg' AND typnamespace = 'pg_catalog'::regnamespace) AS holds_names
    FROM part, LATERAL (
      SELECT typtype, typname, typnamespace,
             CASE WHEN typname IN ('int2', 'int4', 'int8') THEN 'int8'
                  WHEN typname = 'varchar' THEN 'text'
                  WHEN typtype = 'e' THEN 'enum'
                  WHEN typtype = 'b' AND (typcategory <> 'A' OR typelem = 0) THEN typname::text
             END || path AS leaf
      FROM pg_type WHERE oid = type OFFSET 0) t
    GROUP BY number)
  SELECT attname, quote_ident(attname), format_type(atttypid, atttypmod), format_type(base, -1),
         encoding, layout,
         (SELECT (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
                  FROM pg_operator WHERE oid = amopopr)
          FROM pg_index, unnest(indkey::int2[], indclass::oid[]) AS indexed (number, class)
          JOIN pg_opclass c ON c.oid = class
          JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                          = (opcfamily, opcintype, opcintype, 3)
          WHERE indrelid = $1 AND indexed.number = attnum
            AND opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')
          ORDER BY indisprimary DESC LIMIT 1),
         holds_enum, holds_names, attgenerated <> '', attidentity = 'a'
  FROM shape JOIN pg_attribute ON attrelid = $1 AND attnum = number
  ORDER BY number)";

constexpr const char* kAllTablesQuery = R"(
  SELECT format('%I.%I', nspname, relname)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND NOT relispartition
    AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    AND NOT EXISTS (SELECT FROM pg_depend
                    WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))";

void find_relatives(Connection& connection, Table& table) {
  const Result descendants = connection.query(kDescendantsQuery, {table.oid});
  std::ranges::move(descendants.column(0), std::back_inserter(table.members));
  if (table.kind != 'p') table.heirs = descendants.column(1);
  std::ranges::sort(table.heirs);
  table.ancestors = connection.query(kAncestorsQuery, {table.oid}).column(0);
}

}  // namespace

void Table::leave_out_heirs() {
  without_heirs = true;
  members = {oid};
}

std::vector<std::string> Table::family() const {
  std::vector<std::string> oids = members;
  oids.insert(oids.end(), ancestors.begin(), ancestors.end());
  return oids;
}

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
  Table table;
  table.oid = *oid;
  table.name = about.text(0, 0);
  table.kind = about.view(0, 1)[0];
  table.members = {*oid};
  if (table.kind != 'r' && table.kind != 'p' && table.kind != 'm') {
    connection.fail(table.name + " is not a table or a materialized view");
  }
  if (!about.boolean(0, 2)) connection.fail("permission denied for table " + table.name);
  if (about.boolean(0, 3)) {
    connection.fail("row security may hide rows of " + table.name +
                    "\nHINT: Connect as a role that has BYPASSRLS.");
  }

  if (about.boolean(0, 4)) find_relatives(connection, table);
  table.key = connection.query(kKeyQuery, {*oid}).column(0);
  const Result columns = connection.query(kColumnsQuery, {*oid});
  for (int row = 0; row < columns.rows(); ++row) {
    table.columns.push_back({columns.text(row, 0), columns.text(row, 1), columns.text(row, 2),
                             columns.text(row, 3), columns.text(row, 4), columns.text(row, 5),
                             columns.text(row, 6), columns.boolean(row, 7), columns.boolean(row, 8),
                             columns.boolean(row, 9), columns.boolean(row, 10)});
  }
  return table;
}

std::vector<std::string> list_tables(Connection& connection) {
  return connection.query(kAllTablesQuery).column(0);
}

}  // namespace hellpk::cli

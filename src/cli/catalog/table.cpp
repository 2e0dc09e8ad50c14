#include "cli/catalog/table.h"

#include <algorithm>

#include "cli/base/text.h"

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

// These run for every table, in a new session, where planning a join costs more than a round trip.
constexpr const char* kColumnsQuery = R"(
  SELECT attname, quote_ident(attname), format_type(atttypid, atttypmod), atttypid,
         attgenerated, attidentity, attnum
  FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum)";

// An heir does not inherit the primary key, but has its columns. The nearest key counts.
constexpr const char* kKeyQuery = R"(
  WITH RECURSIVE lineage (oid, depth) AS (
    SELECT $1::oid, 0
    UNION ALL SELECT inhparent, depth + 1 FROM lineage JOIN pg_inherits ON inhrelid = oid)
  SELECT (SELECT attname FROM pg_attribute WHERE attrelid = oid AND attnum = number)
  FROM (SELECT oid, (indkey::int2[])[:indnkeyatts - 1] FROM lineage JOIN pg_index ON indrelid = oid
        WHERE indisprimary OR indisreplident ORDER BY depth, oid, NOT indisprimary LIMIT 1
       ) key, unnest(indkey) AS number)";

// The primary key's come last.
constexpr const char* kEqualitiesQuery = R"(
  SELECT attname, (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
                   FROM pg_operator WHERE oid = amopopr),
         (SELECT format_type(oprleft, -1) FROM pg_operator
          WHERE oid = amopopr AND oprnamespace <> 'pg_catalog'::regnamespace),
         (SELECT typtype = 'p' FROM pg_type WHERE oid = opcintype)
  FROM pg_index, unnest(indkey::int2[], indclass::oid[]) AS indexed (number, class)
  JOIN pg_attribute ON attrelid = $1 AND attnum = number
  JOIN pg_opclass c ON c.oid = class
  JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                  = (opcfamily, opcintype, opcintype, 3)
  WHERE indrelid = $1 AND opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')
  ORDER BY indisprimary)";

constexpr const char* kChangeSinceDescribed = R"(
  CASE WHEN (pg_catalog.to_regclass({name})::oid OPERATOR(pg_catalog.=) {oid}) IS NOT TRUE
       THEN 'replaced'
       WHEN ARRAY(SELECT pg_catalog.concat(attnum, ' ', atttypid, ' ', attname)
                  FROM pg_catalog.pg_attribute
                  WHERE attrelid OPERATOR(pg_catalog.=) {oid}
                    AND attnum OPERATOR(pg_catalog.>) 0 AND NOT attisdropped ORDER BY attnum)
            OPERATOR(pg_catalog.<>) {definition}::text[] OR {has_new_heir}
       THEN 'altered' END)";

constexpr const char* kHasNewHeir = R"(EXISTS (
  SELECT FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class ON oid OPERATOR(pg_catalog.=) inhrelid
  WHERE inhparent OPERATOR(pg_catalog.=) {oid} AND relpersistence OPERATOR(pg_catalog.<>) 't'
    AND inhrelid OPERATOR(pg_catalog.<>) ALL ({descendants}::oid[])))";

constexpr const char* kAllTablesQuery = R"(
  SELECT format('%I.%I', nspname, relname)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND NOT relispartition
    AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    AND NOT EXISTS (SELECT FROM pg_depend
                    WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))";

void find_relatives(Connection& connection, Table& table) {
  const Result descendants = connection.query(kDescendantsQuery, {table.oid});
  table.descendants = descendants.column(0);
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

std::vector<std::string> Table::relatives() const {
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
    const bool has_capitals = name.find('"') == name.npos && name != lower_case(name);
    connection.fail(
        "table " + name + " does not exist" +
        (has_capitals
             ? "\nHINT: Capitals need double quotes that the shell keeps, as in '\"Orders\"'."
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
  const Result columns = connection.query(kColumnsQuery, {*oid});
  const std::map<std::string, Type> types = describe_types(connection, columns.column(3));
  for (int row = 0; row < columns.rows(); ++row) {
    table.columns.push_back({.name = columns.text(row, 0),
                             .quoted = columns.text(row, 1),
                             .declared_type = columns.text(row, 2),
                             .type = types.at(columns.text(row, 3)),
                             .equality = "",
                             .operand_type = "",
                             .generated = !columns.view(row, 4).empty(),
                             .always_identity = columns.view(row, 5) == "a"});
    table.definition.push_back(
        join({columns.text(row, 6), columns.text(row, 3), columns.text(row, 0)}, " "));
  }
  table.key = connection.query(kKeyQuery, {*oid}).column(0);
  return table;
}

std::string change_since_described(const Table& table) {
  const std::string oid = quote_literal(table.oid) + "::oid";
  // Unless the heirs are left out, a new one is read with the table.
  const std::string has_new_heir =
      !table.without_heirs
          ? "false"
          : fill(kHasNewHeir,
                 {{"oid", oid}, {"descendants", quote_literal(array_text(table.descendants))}});
  return fill(kChangeSinceDescribed, {{"name", quote_literal(table.name)},
                                      {"oid", oid},
                                      {"definition", quote_literal(array_text(table.definition))},
                                      {"has_new_heir", has_new_heir}});
}

void require_as_described(const Connection& connection, const Table& table, const Result& change) {
  if (change.is_null(0, 0)) return;
  connection.fail("table " + table.name + " was " + change.text(0, 0) +
                  " meanwhile\nHINT: Run the command again.");
}

Table with_equalities(Connection& connection, Table table) {
  const Result found = connection.query(kEqualitiesQuery, {table.oid});
  for (int row = 0; row < found.rows(); ++row) {
    const auto column = std::ranges::find(table.columns, found.text(row, 0), &Column::name);
    // No call of a polymorphic operator is exact, so outside pg_catalog it could be overloaded.
    if (column == table.columns.end() || (!found.is_null(row, 2) && found.boolean(row, 3)))
      continue;
    column->equality = found.text(row, 1);
    column->operand_type = found.text(row, 2);
  }
  return table;
}

std::vector<std::string> list_tables(Connection& connection) {
  return connection.query(kAllTablesQuery).column(0);
}

}  // namespace hellpk::cli

// What one database's catalog says about a table.
#pragma once

#include <string>
#include <vector>

#include "cli/catalog/types.h"
#include "cli/db/connection.h"

namespace hellpk::cli {

struct Column {
  std::string name;
  std::string quoted;
  std::string declared_type;
  Type type;
  std::string equality;      // the operator of a B-tree on the column, if with_equalities() saw one
  std::string operand_type;  // what it takes, if the operator is not in pg_catalog
  bool as_bytes = false;     // compared by the bytes of its text: see Databases::as_bytes()
  bool generated = false;
  bool always_identity = false;
};

// As in a query, and in reconcile_open(), it has the rows of its partitions and of its heirs.
struct Table {
  std::string oid;
  std::string name;  // quoted, with its schema
  char kind = 0;     // pg_class.relkind
  std::vector<Column> columns;
  std::vector<std::string> key;        // the primary key or replica identity, or else a parent's
  std::vector<std::string> heirs;      // the names of the tables that inherit from it, sorted
  std::vector<std::string> members;    // the OIDs of itself and of all whose rows it has
  std::vector<std::string> ancestors;  // the OIDs of the tables that it is a partition of
  bool without_heirs = false;
  // As described, whatever is left out later: every column, and the OIDs of all tables below it.
  std::vector<std::string> definition;
  std::vector<std::string> descendants;

  void leave_out_heirs();
  bool includes_heirs() const { return !heirs.empty() && !without_heirs; }
  const Column* find(const std::string& column) const;
  // For a FROM clause.
  std::string rows() const { return without_heirs ? "ONLY " + name : name; }
  // The OIDs of the members and the ancestors.
  std::vector<std::string> relatives() const;
};

// A subquery for the OIDs of the extension's functions.
inline constexpr const char* kOwnFunctions = R"((
  SELECT objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
  WHERE classid = 'pg_proc'::regclass AND deptype = 'e' AND extname = 'hellpk'))";

// Throws unless the table exists and the user may read every row.
Table describe_table(Connection& connection, const std::string& name);

// A table is described before it is locked. This expression, safe under any search path, says what
// has happened to it since, or is NULL. Pass a result that begins with it to the function below.
std::string change_since_described(const Table& table);
void require_as_described(const Connection& connection, const Table& table, const Result& change);

// Lets rows be looked up through the table's indexes.
Table with_equalities(Connection& connection, Table table);

// The names of the users' tables, with partitioned tables standing for their partitions.
std::vector<std::string> list_tables(Connection& connection);

}  // namespace hellpk::cli

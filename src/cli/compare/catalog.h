// What one database's catalog says about a table.
#pragma once

#include <string>
#include <vector>

#include "cli/connection.h"

namespace hellpk::cli {

struct Column {
  std::string name;
  std::string quoted;
  std::string type;       // as declared
  std::string base_type;  // with no domain and no length
  std::string encoding;   // the same for types whose values encode alike
  bool generated = false;
  bool always_identity = false;
};

struct Table {
  std::string oid;
  std::string name;        // quoted, with its schema
  char kind = 0;           // pg_class.relkind
  bool has_heirs = false;  // children by inheritance, which count as tables of their own
  std::vector<Column> columns;
  std::vector<std::string> key;  // the primary key, or else the replica identity

  const Column* find(const std::string& column) const;
  // For a FROM clause: takes in partitions, but no children by inheritance.
  std::string own_rows() const { return kind == 'p' ? name : "ONLY " + name; }
};

// Throws unless the table exists and the user may read every row.
Table describe_table(Connection& connection, const std::string& name);

// The names of the users' tables, with partitioned tables standing for their partitions.
std::vector<std::string> list_tables(Connection& connection);

// Replaces {family} by the OIDs of table $1, its partitions and the tables it is a partition of.
std::string about_family(const char* query);

}  // namespace hellpk::cli

// What one database's catalog says about its tables.
#pragma once

#include "cli/catalog/types.h"

namespace hellpk::cli {

struct Column {
  std::string name;
  std::string quoted;
  std::string declared_type;
  std::string type_oid;
  int modifier = -1;  // pg_attribute.atttypmod
  bool generated = false;
  bool always_identity = false;
  std::string number;  // pg_attribute.attnum
  bool not_null = false;
  Type type{};
  std::string equality{};      // the operator of a B-tree on the column, if any
  std::string operand_type{};  // what it takes, if the operator is not in pg_catalog
};

// A schema and a name in it, without quotes: which names need them depends on the server's version.
using RawName = std::pair<std::string, std::string>;

// A partition or an heir, at any depth.
struct Descendant {
  std::string name;  // quoted, with its schema
  RawName raw_name;
  std::string parent;  // its OID
  char kind = 0;
};

// As in a query, and in reconcile_open(), it has the rows of its partitions and of its heirs.
struct Table {
  std::string oid;
  std::string name;  // quoted, with its schema
  char kind = 0;     // pg_class.relkind
  std::vector<Column> columns;
  std::vector<std::string> key;  // the primary key or replica identity, or else a parent's
  std::vector<std::vector<std::string>> unique_keys;  // other unique indexes on NOT NULL columns
  std::vector<std::string> heirs;      // the names of the tables that inherit from it, sorted
  std::vector<std::string> members;    // the OIDs of itself and of all whose rows it has
  std::vector<std::string> ancestors;  // the OIDs of the tables that it is a partition of
  std::vector<std::string> sources;    // of a view: the OIDs of the tables that it reads
  bool without_heirs = false;
  // Of an extension's configuration table: selects the rows that are the user's.
  std::optional<std::string> user_rows;
  bool has_tree = false;
  int64_t pages = 0;  // of all its members, as last counted by VACUUM or ANALYZE
  int64_t largest_member_pages = 0;

  // As described, whatever is left out later.
  std::vector<std::string> definition;            // every column
  std::map<std::string, Descendant> descendants;  // by OID

  void leave_out_heirs();
  bool includes_heirs() const { return !heirs.empty() && !without_heirs; }
  // Whether its rows have system columns, such as ctid.
  bool is_stored() const { return kind != 'v' && kind != 'f'; }
  const Column* find(const std::string& column) const;
  // Whether it was described with no rows but its own, of which it could gain more by an heir.
  bool stands_alone() const { return (kind == 'r' || kind == 'f') && members.size() == 1; }
  // For a FROM clause.
  std::string rows() const { return stands_alone() ? "ONLY " + name : name; }
  // The OIDs of the members that store rows.
  std::vector<std::string> leaves() const;
  // The OIDs of the members, the ancestors and the sources.
  std::vector<std::string> relatives() const;
};

// A subquery for the OIDs of the extension's functions.
inline constexpr const char* kOwnFunctions = R"((
  SELECT objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
  WHERE classid = 'pg_proc'::regclass AND deptype = 'e' AND extname = 'hellpk'))";

}  // namespace hellpk::cli

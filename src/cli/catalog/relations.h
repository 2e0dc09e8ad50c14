// The relations of the two databases, outside the system's schemas.
#pragma once

#include <map>

#include "cli/catalog/table.h"
#include "cli/db/databases.h"

namespace hellpk::cli {

struct Relation {
  std::string oid;
  std::string name;    // quoted, with its schema
  char kind = 0;       // pg_class.relkind
  std::string parent;  // of a partition: the OID of the table that it is a part of
  std::string root;    // and of the one at the top
  bool populated = true;
  bool readable = true;
  bool unlogged_on_standby = false;  // and so has no contents
  bool of_extension = false;
  // It passes the condition, and is the user's or an extension's configuration.
  bool is_wanted = false;

  // Whether --all compares its rows. A partition's count as its root's.
  bool has_rows_to_compare() const {
    return is_wanted && root.empty() && (kind == 'r' || kind == 'p' || kind == 'm');
  }
  // Such as "table" or "materialized view".
  std::string noun() const;
};

// Not by the quoted names, as each version has keywords of its own.
using Relations = std::map<RawName, Relation>;

// `condition` is on pg_class c and pg_namespace n. It locks none of them.
Both<Relations> list_relations(const Databases& databases,
                               const Both<std::string>& condition = {"true", "true"});

}  // namespace hellpk::cli

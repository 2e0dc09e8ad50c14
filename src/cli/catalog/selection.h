// The relations of the two databases, and which of them --schema and --exclude-table leave in.
#pragma once

#include <map>
#include <set>

#include "cli/catalog/table.h"
#include "cli/db/databases.h"

namespace hellpk::cli {

class Selection {
 public:
  Selection() = default;  // of everything
  // The patterns are pg_dump's. Throws if one matches nothing on either side.
  Selection(const Databases& databases, const std::vector<std::string>& schemas,
            const std::vector<std::string>& excluded_tables);

  bool includes(const std::string& schema, const std::string& name) const {
    return (!schemas_ || schemas_->contains(schema)) && !excludes({schema, name});
  }
  // Whether --exclude-table names it.
  bool excludes(const RawName& name) const { return excluded_.contains(name); }

 private:
  std::optional<std::set<std::string>> schemas_;
  std::set<RawName> excluded_;
};

struct ListedRelation {
  std::string oid;
  std::string name;  // quoted, with its schema
  char kind = 0;
  // A user's table or materialized view, or an extension's configuration table, but no partition.
  bool is_listed = false;
  bool is_readable = true;  // not unpopulated
  bool is_unlogged_on_standby = false;
};

std::map<RawName, ListedRelation> list_relations(Connection& connection);

}  // namespace hellpk::cli

// Which relations --schema and --exclude-table leave in.
#pragma once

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

}  // namespace hellpk::cli

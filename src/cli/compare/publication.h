// Which rows, columns and kinds of change a publisher sends to a subscriber.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/compare/catalog.h"

namespace hellpk::cli {

struct Published {
  std::optional<std::string> row_filter;
  std::set<std::string> withheld_columns;
  bool inserts = true;
  bool updates = true;
  bool deletes = true;
  bool truncates = true;

  bool sends_every_change() const { return inserts && updates && deletes && truncates; }
};

class Publications {
 public:
  // `names` is the text of an array.
  Publications(Connection& publisher, const std::string& names);

  // Nothing if they carry no part of these tables.
  std::optional<Published> of(const std::vector<std::string>& table_oids) const;

 private:
  Connection& publisher_;
  std::map<std::string, Published> leaves_;  // by OID
};

}  // namespace hellpk::cli

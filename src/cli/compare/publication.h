// Which rows, columns and kinds of change a publisher sends to a subscriber.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "cli/compare/catalog.h"

namespace hellpk::cli {

struct Published {
  std::optional<std::string> row_filter;
  std::set<std::string> withheld_columns;
  bool inserts = true;
  bool updates = true;
  bool deletes = true;
};

class Publications {
 public:
  // `names` is the text of an array.
  Publications(Connection& publisher, const std::string& names);

  // Nothing if they carry no part of the table.
  std::optional<Published> of(const std::string& table_oid) const;

 private:
  Connection& publisher_;
  std::map<std::string, Published> leaves_;  // by OID
};

}  // namespace hellpk::cli

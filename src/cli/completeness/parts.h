// The definitions that make up tables, as one database's catalog has them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/db/connection.h"

namespace hellpk::cli {

struct Part {
  // "column", "constraint", "index", "trigger" or "type". Or, with no name, a property of the table
  // itself: "persistence", "partition key", "partition bound", "parents" or "column order", or the
  // database's "locale".
  std::string object;
  std::string name;
  std::string quoted;
  std::string definition;  // without the names of the part and its table, except for a trigger
  std::string defect;      // why it does not do its job, if it does not
  bool inherited = false;

  bool operator==(const Part&) const = default;
};
using Parts = std::vector<Part>;

// The key of the locale, and of the enums, domains and composite types that the tables' columns are
// made of.
inline constexpr const char* kDatabase = "0";

// By the table's OID. It holds no lock for longer than it takes to print one definition.
std::map<std::string, Parts> read_parts(Connection& connection,
                                        const std::vector<std::string>& table_oids);

}  // namespace hellpk::cli

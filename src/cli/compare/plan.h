// Settles which tables, columns and rows are compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/catalog/table.h"
#include "cli/compare/options.h"
#include "cli/replication/replication.h"

namespace hellpk::cli {

struct TablePair {
  // Only the compared columns are left in them: the same ones in the same order, the key first.
  Both<Table> tables;
  size_t key_size = 0;
  std::optional<std::string> where;
  Replicated replicated;

  const std::string& name() const { return tables[kSource].name; }
  // Selects the rows of one side that replication is meant to keep alike, --where aside.
  std::optional<std::string> published_rows(Side side) const;
  // The same, with --where.
  std::optional<std::string> compared_rows(Side side) const;
};

struct Plan {
  std::vector<TablePair> pairs;
  std::vector<std::string> errors;  // one for each table that cannot be compared
};

// For the statements that read the table. --where needs the user's search path, and so may the
// functions in the table's indexes and checks.
void set_search_path(Connection& connection, const TablePair& pair);

// `reads_values` says that the rows which differ will be looked up, even without a recheck.
Plan make_plan(const Databases& databases, const CompareOptions& options, bool reads_values);

}  // namespace hellpk::cli

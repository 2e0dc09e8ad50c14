// Settles which tables, columns and rows are compared.
#pragma once

#include "cli/catalog/selection.h"
#include "cli/catalog/table.h"
#include "cli/compare/options.h"
#include "cli/replication/replication.h"

namespace hellpk::cli {

// How plain SQL hashes rows. It is the same for both sides, and for the whole run.
struct Hashing {
  uint64_t seed = 0;
  bool uses_sha256 = false;
  bool text_has_same_bytes = true;
  std::string text_encoding;  // in which both connections carry text
};

struct TablePair {
  // Only the compared columns are left in them: the same ones in the same order, the key first.
  Both<Table> tables;
  size_t key_size = 0;  // With no key, whole rows are compared, and their copies counted.
  bool by_sql = false;  // rather than by the extension
  Hashing hashing;
  std::optional<std::string> where;
  Replicated replicated;
  bool only_published = true;
  Both<std::vector<std::string>> excluded_members;  // OIDs, by --exclude-table

  const std::string& name() const { return tables[kSource].name; }
  bool is_keyless() const { return key_size == 0; }
  // Selects the rows of one side that replication is meant to keep alike, if only those count.
  std::optional<std::string> published_rows(Side side) const;
  // Selects the rows that count at all, --where aside.
  std::optional<std::string> relevant_rows(Side side) const;
  // The same, with --where.
  std::optional<std::string> compared_rows(Side side) const;
  // Whether the statements that read the table must do without the user's search path.
  bool pins_search_path() const;
};

struct PlanError {
  std::string table;
  std::string message;
};

struct Plan {
  std::vector<TablePair> pairs;
  std::vector<PlanError> errors;  // one for each table that cannot be compared
  // The names of the tables that were left out, by reason.
  std::vector<std::string> unpublished;
  std::vector<std::string> unlogged;   // on a standby, which cannot read them
  std::vector<std::string> excluded;   // by --exclude-table
  std::vector<std::string> one_sided;  // tables and columns, under checks_schema
  std::set<std::string> listed;        // all the tables that --all found
  Selection selection;
  bool has_subscriptions = false;  // on either side
  std::optional<Feed> standby_feed;
};

// For the statements that read the table. --where needs the user's search path, and so may the
// functions in a view, or in the table's indexes and checks.
void set_search_path(Connection& connection, const TablePair& pair);

Plan make_plan(const Databases& databases, const CompareOptions& options);

}  // namespace hellpk::cli

// The tables that `hellpk repack` works on, and what it measures of them.
#pragma once

#include <string>
#include <vector>

#include "cli/db/connection.h"

namespace hellpk::cli::repack {

// A clustered or attached table that holds rows, or a partition or inheritance child of one.
struct Table {
  std::string oid;
  std::string name;   // quoted, with its schema
  std::string key;    // the first column to sort by, quoted
  std::string order;  // all of them, for ORDER BY
};

struct Locality {
  std::string pages_per_parent;  // empty when no row has a parent
  std::string ideal_pages_per_parent;
  bool needs_repack;
  int64_t ideal_pages;  // summed over the parents
};

// With no names, every such table. Throws if a name is not that of one, or of one below it.
std::vector<Table> find_tables(Connection& database, const std::vector<std::string>& names);

Locality measure_locality(Connection& database, const Table& table);

// The rows that have a parent, and a key that is NULL or was not made for it.
int64_t count_stray_rows(Connection& database, const Table& table);

// Gives a partition that has no fillfactor the one that its table was given, since
// pg_repack goes by the partition's own.
void inherit_fillfactor(Connection& database, const Table& table);

// Changes whenever the table is rewritten.
std::string file_number(Connection& database, const Table& table);

// Whether the last rewrite stored the rows in that order.
bool was_sorted(Connection& database, const Table& table);

}  // namespace hellpk::cli::repack

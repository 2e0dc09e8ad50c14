#include "cli/repack/table.h"

namespace hellpk::cli::repack {

std::vector<Table> find_tables(Connection& database, const std::vector<std::string>& names) {
  const std::string& schema = database.extension_schema();
  const std::string attached =
      "SELECT tbl FROM " + schema +
      ".hellpk_tables JOIN pg_class ON oid = tbl::oid WHERE relpersistence <> 't'";

  std::vector<std::string> oids;
  for (const std::string& name : names) {
    const auto oid = database.find_relation(name);
    if (!oid) database.fail("table \"" + name + "\" does not exist");
    const Result found = database.query(
        attached + " AND (oid = $1 OR tbl IN (SELECT pg_partition_ancestors($1::oid)))", {*oid});
    if (found.rows() == 0) {
      database.fail("table \"" + name + "\" is not attached\nHINT: Call hellpk_attach() first.");
    }
    oids.push_back(*oid);
  }

  const Result leaves = database.query(
      "SELECT DISTINCT leaf::oid, leaf::text, quote_ident(" + schema +
          "._hellpk_checked_column(leaf, 'hellpk_parent', 1))"
          " FROM unnest(coalesce(nullif($1::oid[], '{}')::regclass[], ARRAY(" +
          attached + "))) AS root, " + schema + "._hellpk_leaves(root) AS leaf ORDER BY 2",
      {array_text(oids)});
  std::vector<Table> tables;
  tables.reserve(leaves.rows());
  for (int row = 0; row < leaves.rows(); ++row) {
    tables.push_back({leaves.text(row, 0), leaves.text(row, 1), leaves.text(row, 2)});
  }
  return tables;
}

Locality measure_locality(Connection& database, const Table& table) {
  const Result found =
      database.query("SELECT pages_per_parent, ideal_pages_per_parent, needs_repack FROM " +
                         database.extension_schema() + ".hellpk_locality($1::oid)",
                     {table.oid});
  return {found.text(0, 0), found.text(0, 1), found.boolean(0, 2)};
}

std::string file_number(Connection& database, const Table& table) {
  return database.query("SELECT pg_relation_filenode($1::oid)", {table.oid}).text(0, 0);
}

// The copied rows are those of the oldest transaction: later writes land anywhere. Even a sorted
// copy is not in perfect order, since short rows fill the gaps that long ones leave.
bool was_sorted(Connection& database, const Table& table) {
  const std::string sample =
      "SELECT " + table.key + " AS key, ctid AS address, age(xmin) AS age FROM ONLY " + table.name +
      " TABLESAMPLE SYSTEM (least(100, 100 * 8e6 / (1 + pg_relation_size($1::oid))))";
  return database
      .query("WITH sample AS (" + sample + R"()
              SELECT coalesce(corr(by_key, by_address) > 0.9, true)
              FROM (SELECT row_number() OVER (ORDER BY key, address) AS by_key,
                           row_number() OVER (ORDER BY address) AS by_address
                    FROM sample WHERE age = (SELECT max(age) FROM sample)) AS ranks)",
             {table.oid})
      .boolean(0, 0);
}

}  // namespace hellpk::cli::repack

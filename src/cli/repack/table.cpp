#include "cli/repack/table.h"

namespace hellpk::cli::repack {

// Whoever can create in the extension's schema can overload its functions and operators, so every
// argument here has exactly the declared type.

std::vector<Table> find_tables(Connection& database, const std::vector<std::string>& names) {
  const std::string& schema = database.extension_schema();
  // Partitions have the trigger of the table above them. An attached table's inheritance children
  // have its constraints, but a clustered table's have nothing.
  const auto with_descendants = [](const std::string& tables) {
    return "WITH RECURSIVE tree (member) AS (" + tables +
           " UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member)"
           " SELECT member FROM tree JOIN pg_class ON oid = member WHERE relpersistence <> 't'";
  };
  const std::string placed = "SELECT tbl::oid FROM " + schema +
                             ".hellpk_tables UNION SELECT tbl::oid FROM " + schema +
                             ".hellpk_clustered";
  const std::string records = ", " + schema + "._hellpk_attachment(member::regclass) AS a, " +
                              schema + "._hellpk_clustering(member::regclass) AS c" +
                              " WHERE (a.key IS NOT NULL OR c.trigger_name IS NOT NULL)";

  std::vector<std::string> oids;
  for (const std::string& name : names) {
    const auto oid = database.find_relation(name);
    if (!oid) throw std::runtime_error(name + ": no such table");
    const std::string found = "SELECT FROM (" + with_descendants(placed) + ") AS known" + records;
    if (database.query(found + " AND member = $1", {*oid}).rows() == 0) {
      throw std::runtime_error(name +
                               ": it is neither clustered nor attached\nHINT: Call "
                               "hellpk_cluster() or hellpk_attach() first.");
    }
    oids.push_back(*oid);
  }

  const std::string chosen = with_descendants(
      names.empty() ? placed : "SELECT unnest(" + quote_literal(array_text(oids)) + "::oid[])");
  const Result leaves = database.query(
      "SELECT member, member::regclass::text, quote_ident(coalesce(c.columns[1], a.key)),"
      " (SELECT string_agg(quote_ident(name), ', ')"
      "  FROM unnest(coalesce(c.sort_columns, ARRAY[a.key])) AS name) FROM (" +
      chosen + " AND relkind = 'r') AS leaves" + records + " ORDER BY 2");
  std::vector<Table> tables;
  tables.reserve(leaves.rows());
  for (int row = 0; row < leaves.rows(); ++row) {
    tables.push_back(
        {leaves.text(row, 0), leaves.text(row, 1), leaves.text(row, 2), leaves.text(row, 3)});
  }
  return tables;
}

Locality measure_locality(Connection& database, const Table& table) {
  const Result found = database.query(
      "SELECT pages_per_parent, ideal_pages_per_parent, needs_repack,"
      " coalesce(parents * ideal_pages_per_parent, 0)::bigint FROM " +
          database.extension_schema() + ".hellpk_locality($1::regclass)",
      {table.oid});
  return {found.text(0, 0), found.text(0, 1), found.boolean(0, 2), found.integer(0, 3)};
}

int64_t count_stray_rows(Connection& database, const Table& table) {
  return database
      .query("SELECT " + database.extension_schema() + "._hellpk_stray_rows($1::regclass)",
             {table.oid})
      .integer(0, 0);
}

void inherit_fillfactor(Connection& database, const Table& table) {
  const std::string& schema = database.extension_schema();
  const Result recorded = database.query(
      "SELECT coalesce((" + schema + "._hellpk_attachment(oid::regclass)).fillfactor, (" + schema +
          "._hellpk_clustering(oid::regclass)).fillfactor) FROM pg_class"
          " WHERE oid = $1 AND relispartition AND NOT EXISTS ("
          "SELECT FROM pg_options_to_table(reloptions) WHERE option_name = 'fillfactor')",
      {table.oid});
  if (recorded.rows() == 0 || recorded.is_null(0, 0)) return;
  database.execute("ALTER TABLE " + table.name + " SET (fillfactor = " + recorded.text(0, 0) + ')');
}

std::string file_number(Connection& database, const Table& table) {
  return database.query("SELECT pg_relation_filenode($1::oid)", {table.oid}).text(0, 0);
}

// The copied rows are those of the oldest transaction: later writes land anywhere. Even a sorted
// copy is not in perfect order, since short rows fill the gaps that long ones leave.
bool was_sorted(Connection& database, const Table& table) {
  const std::string sample =
      "SELECT rank() OVER (ORDER BY " + table.order + "), ctid, age(xmin) FROM ONLY " + table.name +
      " TABLESAMPLE SYSTEM (least(100, 100 * 8e6 / (1 + pg_relation_size($1::oid))))";
  return database
      .query("WITH sample (key, address, age) AS (" + sample + R"()
              SELECT coalesce(corr(by_key, by_address) > 0.9, true)
              FROM (SELECT row_number() OVER (ORDER BY key, address) AS by_key,
                           row_number() OVER (ORDER BY address) AS by_address
                    FROM sample WHERE age = (SELECT max(age) FROM sample)) AS ranks)",
             {table.oid})
      .boolean(0, 0);
}

}  // namespace hellpk::cli::repack

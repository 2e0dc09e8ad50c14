#include "cli/repair/changes.h"

#include <cassert>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

constexpr std::array kVerbs{"insert", "delete", "update"};  // by Kind

// So many values of up to 64 bytes fit on a page, and longer ones can be stored out of line.
constexpr size_t kMostUnpackedColumns = 100;

std::string digest_or_null(const Row& row) {
  return row.selected ? '\'' + row.digest + '\'' : "NULL";
}

// With no key, the list has each distinct row once, with its number of copies before and after. The
// digest is that of the row as it was read, so a value that the list's column has rounded shows up.
constexpr const char* kKeyedChecks = "'' AS hellpk_before, '' AS hellpk_after";
constexpr const char* kKeylessChecks =
    "0::int8 AS hellpk_before, 0::int8 AS hellpk_after, '' AS hellpk_digest";

// Every row of the table is read, so the cheap hash goes before the digest.
constexpr const char* kMiscounted = R"(SELECT ROW({columns})::text FROM {list} s LEFT JOIN (
      SELECT {digest} AS digest, pg_catalog.count(*) AS copies FROM {table} t
      WHERE {table_hash} IN (SELECT {list_hash} FROM {list} s) GROUP BY 1
    ) counted ON counted.digest = s.hellpk_digest
    WHERE s.hellpk_{moment} <> coalesce(counted.copies, 0))";

constexpr const char* kDeleteCopies = R"(DELETE FROM {table} t USING (
        SELECT t.tableoid AS part, t.ctid AS address,
               pg_catalog.row_number() OVER (PARTITION BY s.hellpk_digest) > s.hellpk_after AS is_surplus
        FROM {table} t, {list} s WHERE {listed}) copy
      WHERE copy.is_surplus AND t.tableoid = copy.part AND t.ctid = copy.address)";

}  // namespace

TableChanges::TableChanges(const TablePair& pair, size_t number)
    : pair_(pair), sql_(pair, kTarget), list_("pg_temp.hellpk_" + std::to_string(number)) {}

// A wide table may have no room for three more columns, in their number or on a page. Its list
// holds each row as one value, which can be stored out of line.
bool TableChanges::packs_rows() const { return table().columns.size() > kMostUnpackedColumns; }

std::string TableChanges::create_list() const {
  constexpr const char* kUnpacked = R"(
CREATE TEMP TABLE {list} ON COMMIT DROP AS
  SELECT '' AS hellpk_change, {columns}, {checks}
  FROM {table} WITH NO DATA;
)";
  constexpr const char* kPacked = R"(
CREATE TEMP TABLE {list}_row ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA;
CREATE TEMP TABLE {list} ON COMMIT DROP AS
  SELECT '' AS hellpk_change, NULL::{list}_row AS hellpk_row, {checks}
  WITH NO DATA;
)";
  return fill(packs_rows() ? kPacked : kUnpacked,
              {{"list", list_},
               {"checks", pair_.is_keyless() ? kKeylessChecks : kKeyedChecks},
               {"columns", join(sql_.columns(""))},
               {"table", table().name}});
}

// Selecting the fields one by one would fetch and decompress the row once for each.
std::string TableChanges::entries() const {
  if (!packs_rows()) return list_;
  return "(SELECT l.hellpk_change, r.*, l.hellpk_before, l.hellpk_after" +
         std::string(pair_.is_keyless() ? ", l.hellpk_digest" : "") + " FROM " + list_ +
         " l, pg_catalog.unnest(ARRAY[l.hellpk_row]) r)";
}

std::string TableChanges::add(Kind kind, const Both<Row>& rows) {
  assert(kind_of_difference(rows) == kind);
  ++entry_count_;
  const auto& [source, target] = rows;
  tally_.kinds[kind] += pair_.is_keyless() ? std::abs(source.copies - target.copies) : 1;
  const auto& values = kind == kExtra ? target.values : source.values;
  std::string entry = std::string("  ('") + kVerbs[kind] + (packs_rows() ? "', (" : "', ");
  for (size_t i = 0; i < values.size(); ++i) {
    entry.append(i > 0 ? ", " : "").append(values[i] ? quote_literal(*values[i]) : "NULL");
    if (kind == kChanged && values[i] != target.values[i]) updated_columns_.insert(i);
  }
  entry += packs_rows() ? "), " : ", ";
  if (!pair_.is_keyless())
    return entry + digest_or_null(target) + ", " + digest_or_null(source) + ')';
  return entry +
         join({std::to_string(target.copies), std::to_string(source.copies),
               digest_or_null(kind == kExtra ? target : source)}) +
         ')';
}

std::string TableChanges::first_where(const char* join_type, const std::string& condition) const {
  std::vector<std::string> key = sql_.columns("s");
  if (!pair_.is_keyless()) key.resize(pair_.key_size);
  return fill(
             "SELECT ROW({key})::text\n    FROM {list} s {join} {table} t ON {same_key}\n    "
             "WHERE ",
             {{"key", join(key)},
              {"list", entries()},
              {"join", join_type},
              {"table", table().rows()},
              {"same_key", sql_.same_key(sql_.columns("t"), sql_.columns("s"))}}) +
         condition;
}

std::string TableChanges::first_in(const std::vector<std::string>& table_names) const {
  return first_where("JOIN", "t.tableoid = ANY (" + quote_literal(array_text(table_names)) +
                                 "::regclass[]::oid[])");
}

std::string TableChanges::first_unlike(const std::string& moment) const {
  if (pair_.is_keyless()) {
    return fill(kMiscounted, {{"columns", join(sql_.columns("s"))},
                              {"list", entries()},
                              {"digest", sql_.digest(sql_.columns("t"))},
                              {"table", table().rows()},
                              {"table_hash", row_hash("t")},
                              {"list_hash", row_hash("s")},
                              {"moment", moment}});
  }
  return first_where("LEFT JOIN",
                     "s.hellpk_" + moment +
                         " IS DISTINCT FROM CASE WHEN t.tableoid IS NOT NULL THEN\n      " +
                         sql_.digest(sql_.columns("t")) + " END");
}

std::string TableChanges::row_hash(const std::string& alias) const {
  return sql_.hash(sql_.columns(alias), table().columns.size());
}

std::string TableChanges::listed(Kind kind) const {
  std::string condition = std::string("s.hellpk_change = '") + kVerbs[kind] + '\'';
  if (kind == kMissing) return condition;
  return condition + " AND " + sql_.same_key(sql_.columns("t"), sql_.columns("s"));
}

std::string TableChanges::statement(Kind kind) const {
  if (pair_.is_keyless() && kind == kExtra)
    return fill(kDeleteCopies,
                {{"table", table().rows()}, {"list", entries()}, {"listed", listed(kind)}});
  std::vector<std::string> names;
  std::vector<std::string> values;
  std::vector<std::string> assignments;
  for (size_t i = 0; i < table().columns.size(); ++i) {
    const Column& column = table().columns[i];
    const std::string value = "s." + column.quoted;
    // Rows can differ though their texts agree. Setting all that can be set then repairs them.
    if (updates(i) || (updated_columns_.empty() && !column.always_identity)) {
      assignments.push_back(column.quoted + " = " + (column.generated ? "DEFAULT" : value));
    }
    if (column.generated) continue;
    names.push_back(column.quoted);
    values.push_back(value);
  }
  constexpr std::array kPatterns{
      "INSERT INTO {name} ({names}) OVERRIDING SYSTEM VALUE\n      SELECT {values} FROM {list} "
      "s{copies}",
      "DELETE FROM {table} t USING {list} s", "UPDATE {table} t SET {assignments} FROM {list} s"};
  return fill(kPatterns[kind],
              {{"name", table().name},
               {"table", table().rows()},
               {"list", entries()},
               {"copies",
                pair_.is_keyless()
                    ? ", pg_catalog.generate_series(s.hellpk_before + 1::int8, s.hellpk_after)"
                    : ""},
               {"names", join(names)},
               {"values", join(values)},
               {"assignments", join(assignments)}}) +
         "\n      WHERE " + listed(kind);
}

std::string TableChanges::park(size_t column, const std::string& value,
                               const std::vector<size_t>& changing) {
  assert(column >= pair_.key_size);  // The list finds a row by its key.
  updated_columns_.insert(column);
  const auto bytes = [&](const std::string& alias) {
    return sql_.bytes(sql_.columns(alias), changing);
  };
  return fill(R"(UPDATE {table} t SET {column} = {value}
      FROM (SELECT *, pg_catalog.row_number() OVER () AS hellpk_n FROM {list} l) s
      WHERE {listed} AND ({old}) <> ({new}))",
              {{"table", table().rows()},
               {"column", table().columns[column].quoted},
               {"value", value},
               {"list", entries()},
               {"listed", listed(kChanged)},
               {"old", bytes("t")},
               {"new", bytes("s")}});
}

}  // namespace hellpk::cli

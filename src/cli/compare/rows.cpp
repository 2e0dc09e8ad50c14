#include "cli/compare/rows.h"

#include <algorithm>

#include "cli/compare/text.h"

namespace hellpk::cli {
namespace {

// The table keeps its own name, which --where may use.
constexpr const char* kLookupQuery = R"(
  SELECT k.position, t.selected, t.version, t.claimant <> '0'::xid, {digest}{values}
  FROM (SELECT ({where}
               ) IS TRUE, xmin, xmax, {columns} FROM {table} WHERE {published}
       ) t (selected, version, claimant, {aliases})
  {join_keys}
  ORDER BY k.position)";
constexpr int kFirstValue = 5;

constexpr size_t kMostFunctionArguments = 100;

std::vector<std::string> numbered(const std::string& prefix, size_t count) {
  std::vector<std::string> names(count, prefix);
  for (size_t i = 0; i < count; ++i) names[i] += std::to_string(i + 1);
  return names;
}

std::vector<std::string> for_output(const Table& table, std::vector<std::string> row) {
  for (size_t i = 0; i < row.size(); ++i) row[i] = table.columns[i].type.exact_text(row[i]);
  return row;
}

}  // namespace

RowSql::RowSql(Connection& connection, const Table& table, size_t key_size)
    : table_(table), schema_(connection.extension_schema()), key_size_(key_size) {}

RowSql::Expressions RowSql::columns(const std::string& alias) const {
  Expressions names;
  for (const Column& column : table_.columns) {
    names.push_back(alias.empty() ? column.quoted : alias + '.' + column.quoted);
  }
  return names;
}

std::string RowSql::bytes(const Expressions& values) const {
  std::vector<std::string> calls;
  for (size_t first = 0; first < values.size(); first += kMostFunctionArguments) {
    const size_t end = std::min(values.size(), first + kMostFunctionArguments);
    calls.push_back(schema_ + ".fingerprint_row_bytes(" +
                    join({values.begin() + first, values.begin() + end}) + ')');
  }
  return join(calls, " || ");
}

std::string RowSql::digest(const Expressions& row) const {
  return "encode(substr(sha256(" + bytes(row) + "), 1, 16), 'hex')";
}

// The operators let an index find the row. The bytes tell 1.0 from 1.00, as the comparison does.
std::string RowSql::same_value(const Column& column, const std::string& value,
                               const std::string& wanted) const {
  std::string same_bytes = bytes({value}) + " = " + bytes({wanted});
  if (column.equality.empty()) return same_bytes;
  // Operators on enums do not take a domain.
  const std::string cast = column.type.scalar == "enum" ? "::" + column.type.name : "";
  const std::string equal = join({value + cast, column.equality, wanted + cast}, " ");
  const bool is_exact = column.type.scalar == "int8" || column.type.scalar == "uuid";
  return is_exact ? equal : equal + " AND " + same_bytes;
}

// The text may come from the other side, whose integers may be wider and enums have more labels.
std::string RowSql::has_text(const Column& column, const std::string& value,
                             const std::string& text) const {
  if (column.type.scalar == "enum") {
    return same_value(
        column, value,
        fill("(SELECT label FROM pg_catalog.unnest(pg_catalog.enum_range(NULL::{type})) "
             "AS label WHERE pg_catalog.concat(label) = {text})",
             {{"type", column.type.name}, {"text", text}}));
  }
  if (column.type.holds("enum")) return "pg_catalog.concat(" + value + ") COLLATE \"C\" = " + text;
  return same_value(column, value,
                    text + "::" + (column.type.scalar == "int8" ? "int8" : column.type.name));
}

std::string RowSql::same_key(const Expressions& row, const Expressions& wanted) const {
  std::vector<std::string> conditions(key_size_);
  for (size_t i = 0; i < key_size_; ++i)
    conditions[i] = same_value(table_.columns[i], row[i], wanted[i]);
  return join(conditions, " AND ");
}

std::string RowSql::join_keys(const Expressions& row, const Differences& differences) const {
  const std::vector<std::string> keys = numbered("k", key_size_);
  std::vector<std::string> lists;
  std::vector<std::string> conditions;
  for (size_t i = 0; i < key_size_; ++i) {
    std::vector<std::string> elements(differences.size());
    for (size_t n = 0; n < elements.size(); ++n) elements[n] = differences[n].key[i];
    lists.push_back("pg_catalog.unnest(" + quote_literal(array_text(elements)) + "::text[])");
    conditions.push_back(has_text(table_.columns[i], row[i], "k." + keys[i]));
  }
  return fill(
      "JOIN ROWS FROM ({lists}) WITH ORDINALITY AS k ({keys}, position) ON {conditions}",
      {{"lists", join(lists)}, {"keys", join(keys)}, {"conditions", join(conditions, " AND ")}});
}

std::optional<Kind> kind_of_difference(const Both<Row>& rows) {
  if (rows[kSource].digest == rows[kTarget].digest) return std::nullopt;
  return !rows[kTarget].selected ? kMissing : !rows[kSource].selected ? kExtra : kChanged;
}

// One side's answer to a lookup, which leaves out the keys that it lacks.
class RowReader::Stream {
 public:
  Stream(const RowReader& reader, Side side, const Differences& differences, bool with_values)
      : connection_(reader.databases_[side]),
        table_(reader.pair_.tables[side]),
        differences_(differences),
        value_count_(with_values ? table_.columns.size() : 0) {
    connection_.send(query(reader.pair_, side, reader.sql(side)));
    connection_.stream_rows();
  }

  Row take(size_t index) {
    if (index == 0) ahead_ = connection_.next_row();
    Row row;
    if (!is_at(index)) return row;
    row.exists = true;
    row.selected = ahead_->boolean(0, 1);
    if (row.selected) {
      row.version = ahead_->view(0, 2);
      row.claimed = ahead_->boolean(0, 3);
      row.digest = ahead_->view(0, 4);
      for (int i = 0; i < value_count_; ++i)
        row.values.push_back(ahead_->optional_text(0, kFirstValue + i));
    }
    ahead_ = connection_.next_row();
    if (is_at(index)) {
      connection_.fail("key " + display(differences_[index].key) + " is repeated in " +
                       table_.name);
    }
    return row;
  }

 private:
  bool is_at(size_t index) const {
    return ahead_ && ahead_->integer(0, 0) == static_cast<int64_t>(index) + 1;
  }

  std::string query(const TablePair& pair, Side side, const RowSql& sql) const {
    const auto row = numbered("t.c", table_.columns.size());
    return fill(kLookupQuery,
                {{"digest", sql.digest(row)},
                 {"values", value_count_ > 0 ? ", " + join(for_output(table_, row)) : ""},
                 {"where", pair.where.value_or("true")},
                 {"columns", join(sql.columns(""))},
                 {"table", table_.rows()},
                 {"published", pair.published_rows(side).value_or("true")},
                 {"aliases", join(numbered("c", table_.columns.size()))},
                 {"join_keys", sql.join_keys(row, differences_)}});
  }

  Connection& connection_;
  const Table& table_;
  const Differences& differences_;
  const int value_count_;
  std::optional<Result> ahead_;
};

RowReader::RowReader(const Databases& databases, const TablePair& pair)
    : databases_(databases), pair_(pair), sql_(on_both_sides([&](Side side) {
        set_search_path(databases[side], pair);
        return RowSql(databases[side], pair.tables[side], pair.key_size);
      })) {}

void RowReader::read(const Differences& differences, bool with_values,
                     const std::function<void(size_t, Both<Row>&)>& visit) const {
  if (differences.empty()) return;
  Stream source(*this, kSource, differences, with_values);
  Stream target(*this, kTarget, differences, with_values);
  for (size_t i = 0; i < differences.size(); ++i) {
    Both<Row> rows{source.take(i), target.take(i)};
    visit(i, rows);
  }
}

void RowReader::read(Side side, const Differences& differences, bool with_values,
                     const std::function<void(size_t, Row)>& visit) const {
  if (differences.empty()) return;
  Stream stream(*this, side, differences, with_values);
  for (size_t i = 0; i < differences.size(); ++i) visit(i, stream.take(i));
}

}  // namespace hellpk::cli

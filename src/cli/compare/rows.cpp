#include "cli/compare/rows.h"

#include <algorithm>
#include <cassert>

namespace hellpk::cli {
namespace {

// The table keeps its own name, which --where may use. The line break ends a comment in that.
constexpr const char* kRows = R"((
  SELECT ({selection}
         ) IS TRUE, ctid, xmin, xmax, {columns} FROM {table} WHERE {filter}
  ) t (selected, address, version, claimant, {aliases}))";

constexpr const char* kLookupQuery = R"(
  SELECT k.position, t.selected, t.address, t.version,
         t.claimant OPERATOR(pg_catalog.<>) '0'::xid, {digest}{values}
  FROM {rows} {join_keys} ORDER BY k.position)";
constexpr int kFirstValue = 6;

// Anyone may define a cast from text to a type that they own. This calls its input function.
constexpr const char* kParsedText = R"((
  SELECT parsed.v FROM pg_catalog.json_to_record(pg_catalog.json_build_object('v', {text}))
    AS parsed (v {type})))";

constexpr const char* kLabel = R"((
  SELECT label FROM pg_catalog.unnest(pg_catalog.enum_range(NULL::{type})) AS label
  WHERE pg_catalog.concat(label) OPERATOR(pg_catalog.=) {text}))";

[[noreturn]] void fail_lookup(const TablePair& pair, Side side, const Key& key) {
  const Table& table = pair.tables[side];
  const bool is_indexed =
      std::any_of(table.columns.begin(), table.columns.begin() + pair.key_size,
                  [](const Column& column) { return !column.equality.empty(); });
  throw DatabaseError(fill(
      is_indexed ? "{side}: row {key} is in {table}, but a lookup by its key does not find it, so "
                   "an index is damaged\nHINT: A change of collation version can cause this. Run "
                   "REINDEX TABLE {table} there. hellpk diff --scan --ignore-lag lists the "
                   "differences without lookups."
                 : "{side}: row {key} of {table} cannot be found again by the text of its key",
      {{"side", label_of(side)}, {"key", display(key)}, {"table", table.name}}));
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

std::string RowSql::from(const std::optional<std::string>& filter,
                         const std::optional<std::string>& selection) const {
  return fill(kRows, {{"selection", selection.value_or("true")},
                      {"columns", join(columns(""))},
                      {"table", table_.rows()},
                      {"filter", filter.value_or("true")},
                      {"aliases", join(numbered("c", table_.columns.size()))}});
}

// An exact overload would beat the variadic fingerprint_row_bytes(). None beats a record.
std::string RowSql::bytes(const Expressions& values) const {
  return schema_ + "._hellpk_row_bytes(ROW(" + join(values) + "))";
}

std::string RowSql::digest(const Expressions& row) const {
  Expressions values = row;
  for (size_t i = 0; i < values.size(); ++i) {
    const Column& column = table_.columns[i];
    if (column.as_bytes)
      values[i] = "pg_catalog.textsend(ROW(" + column.type.exact_text(row[i]) + ")::text)";
  }
  return "pg_catalog.encode(pg_catalog.substr(pg_catalog.sha256(" + bytes(values) +
         "), 1, 16), 'hex')";
}

// The operators let an index find the row. The bytes tell 1.0 from 1.00, as the comparison does.
std::string RowSql::same_value(const Column& column, const std::string& value,
                               const std::string& wanted) const {
  std::string same_bytes = bytes({value}) + " OPERATOR(pg_catalog.=) " + bytes({wanted});
  if (column.equality.empty()) return same_bytes;
  // Operators on enums do not take a domain, and one outside pg_catalog could be overloaded for it.
  const std::string cast = !column.operand_type.empty()   ? "::" + column.operand_type
                           : column.type.scalar == "enum" ? "::" + column.type.name
                                                          : "";
  const std::string equal = join({value + cast, column.equality, wanted + cast}, " ");
  const bool is_exact = column.type.scalar == "int8" || column.type.scalar == "uuid";
  return is_exact ? equal : equal + " AND " + same_bytes;
}

// The text may come from the other side, whose integers may be wider and enums have more labels.
std::string RowSql::has_text(const Column& column, const std::string& value,
                             const std::string& text) const {
  const Type& type = column.type;
  if (type.form == Type::Form::kScalar && type.scalar != "enum")
    return same_value(column, value, text + "::" + (type.scalar == "int8" ? "int8" : type.name));
  // Reading a value of a domain would run its checks, which its owner wrote.
  if (type.form != Type::Form::kScalar && (type.holds("enum") || type.has_domain_inside())) {
    return "pg_catalog.concat(" + value + ") COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.=) " +
           text;
  }
  return same_value(
      column, value,
      fill(type.scalar == "enum" ? kLabel : kParsedText, {{"type", type.name}, {"text", text}}));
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

void check_found(const TablePair& pair, const Difference& difference, const Both<Row>& rows) {
  for (const Side side : kSides) {
    const bool was_there = difference.kind != (side == kSource ? kExtra : kMissing);
    if (was_there && !rows[side].exists) fail_lookup(pair, side, difference.key);
  }
  if (kind_of_difference(rows) == difference.kind) return;
  throw DatabaseError("row " + display(difference.key) + " of " + pair.name() +
                      " is not as it was compared, though the snapshots are the same\n"
                      "HINT: A fingerprint tree may be wrong: pass --scan. A condition in --where "
                      "must give the same answer each time.");
}

// One side's answer to a lookup, which leaves out the keys that it lacks.
class RowReader::Stream {
 public:
  Stream(const RowReader& reader, Side side, const Differences& differences, bool with_values)
      : connection_(reader.databases_[side]),
        table_(reader.pair_.tables[side]),
        differences_(differences),
        value_count_(with_values ? table_.columns.size() : 0) {
    set_search_path(connection_, reader.pair_);
    connection_.send(query(reader.pair_, side, reader.sql(side)));
    connection_.stream_rows();
  }

  // Each index must be taken once, in order.
  Row take(size_t index) {
    assert(index < differences_.size());
    if (index == 0) ahead_ = connection_.next_row();
    Row row;
    if (!is_at(index)) return row;
    row.exists = true;
    row.selected = ahead_->boolean(0, 1);
    if (row.selected) {
      row.address = ahead_->view(0, 2);
      row.version = ahead_->view(0, 3);
      row.claimed = ahead_->boolean(0, 4);
      row.digest = ahead_->view(0, 5);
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
    const auto row = sql.row();
    return fill(kLookupQuery,
                {{"digest", sql.digest(row)},
                 {"values", value_count_ > 0 ? ", " + join(for_output(table_, row)) : ""},
                 {"rows", sql.from(pair.published_rows(side), pair.where)},
                 {"join_keys", sql.join_keys(row, differences_)}});
  }

  Connection& connection_;
  const Table& table_;
  const Differences& differences_;
  const int value_count_;
  std::optional<Result> ahead_;
};

RowReader::RowReader(const Databases& databases, const TablePair& pair)
    : databases_(databases),
      pair_(pair),
      sql_{RowSql(databases[kSource], pair.tables[kSource], pair.key_size),
           RowSql(databases[kTarget], pair.tables[kTarget], pair.key_size)} {}

// A damaged index hides a row as well as a DELETE does. Reading it by its address needs no index.
void RowReader::check_gone(Side side, const std::map<std::string, Key>& vanished) const {
  if (vanished.empty()) return;
  std::vector<std::string> addresses;
  addresses.reserve(vanished.size());
  for (const auto& [tuple, key] : vanished) addresses.push_back(tuple.substr(0, tuple.find(' ')));
  const RowSql& sql = sql_[side];
  set_search_path(databases_[side], pair_);
  const Result found = databases_[side].query(
      "SELECT pg_catalog.concat_ws(' ', t.address, t.version, " + sql.digest(sql.row()) +
          ") FROM " + sql.from("ctid OPERATOR(pg_catalog.=) ANY ($1::tid[])"),
      {array_text(addresses)});
  for (const std::string& tuple : found.column(0)) {
    const auto hidden = vanished.find(tuple);
    if (hidden != vanished.end()) fail_lookup(pair_, side, hidden->second);
  }
}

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

#include "cli/compare/rows.h"

#include <algorithm>

#include "cli/compare/text.h"

namespace hellpk::cli {
namespace {

constexpr const char* kIndexOperatorsQuery = R"(
  SELECT (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
          FROM pg_index, unnest(indkey::int2[], indclass::oid[]) AS part (number, class)
          JOIN pg_opclass c ON c.oid = class
          JOIN pg_am am ON am.oid = opcmethod AND amname = 'btree'
          JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                          = (opcfamily, opcintype, opcintype, 3)
          JOIN pg_operator o ON o.oid = amopopr
          JOIN pg_attribute ON attrelid = $1::oid AND attnum = number
          WHERE indrelid = $1::oid AND attname = wanted
          ORDER BY indisprimary DESC LIMIT 1)
  FROM unnest($2::name[]) WITH ORDINALITY AS key (wanted, position) ORDER BY position)";

// The table keeps its own name, which --where may use.
constexpr const char* kLookupQuery = R"(
  SELECT k.position, t.selected, t.version, {digest}{values}
  FROM (SELECT ({where}
               ) IS TRUE, xmin, {columns} FROM {table} WHERE {published}
       ) t (selected, version, {aliases})
  {join_keys}
  ORDER BY k.position)";
constexpr int kFirstValue = 4;

constexpr size_t kMostFunctionArguments = 100;

std::vector<std::string> numbered(const std::string& prefix, size_t count,
                                  const std::string& suffix = "") {
  std::vector<std::string> names(count, prefix);
  for (size_t i = 0; i < count; ++i) names[i].append(std::to_string(i + 1)).append(suffix);
  return names;
}

}  // namespace

RowSql::RowSql(Connection& connection, const Table& table, size_t key_size)
    : table_(table), schema_(connection.extension_schema()) {
  std::vector<std::string> key(key_size);
  for (size_t i = 0; i < key_size; ++i) key[i] = table.columns[i].name;
  index_operators_ = connection.query(kIndexOperatorsQuery, {table.oid, array_text(key)}).column(0);
}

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
std::string RowSql::same_key(const Expressions& row, const Expressions& wanted) const {
  std::vector<std::string> conditions;
  for (size_t i = 0; i < index_operators_.size(); ++i) {
    const Column& column = table_.columns[i];
    // Operators on enums do not take a domain.
    const std::string cast = column.encoding == "e" ? "::" + column.base_type : "";
    const bool indexed = !index_operators_[i].empty();
    if (indexed)
      conditions.push_back(join({row[i] + cast, index_operators_[i], wanted[i] + cast}, " "));
    if (!indexed || (column.encoding != "int8" && column.encoding != "uuid")) {
      conditions.push_back(bytes({row[i]}) + " = " + bytes({wanted[i]}));
    }
  }
  return join(conditions, " AND ");
}

std::string RowSql::join_keys(const Expressions& row, const Differences& differences) const {
  const size_t key_size = index_operators_.size();
  std::vector<std::string> arrays;
  Expressions wanted = numbered("k.k", key_size, "::");
  for (size_t i = 0; i < key_size; ++i) {
    std::vector<std::string> elements(differences.size());
    for (size_t n = 0; n < elements.size(); ++n) elements[n] = differences[n].key[i];
    arrays.push_back(quote_literal(array_text(elements)) + "::text[]");
    // The other side's integers may be wider.
    const Column& column = table_.columns[i];
    wanted[i] += column.encoding == "int8" ? "int8" : column.base_type;
  }
  return fill("JOIN unnest({arrays}) WITH ORDINALITY AS k ({keys}, position) ON {same_key}",
              {{"arrays", join(arrays)},
               {"keys", join(numbered("k", key_size))},
               {"same_key", same_key(row, wanted)}});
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
      row.digest = ahead_->view(0, 3);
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
    return fill(kLookupQuery, {{"digest", sql.digest(row)},
                               {"values", value_count_ > 0 ? ", " + join(row) : ""},
                               {"where", pair.where.value_or("true")},
                               {"columns", join(sql.columns(""))},
                               {"table", table_.own_rows()},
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

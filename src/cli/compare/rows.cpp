#include "cli/compare/rows.h"

#include <algorithm>
#include <cassert>

#include "cli/base/text.h"
#include "cli/compare/values.h"

namespace hellpk::cli {
namespace {

constexpr const char* kLookupQuery = R"(
  SELECT k.position, t.selected, t.address, t.version, {claimed}, {digest}, 1{values}
  FROM {rows} {join_keys} ORDER BY k.position)";

constexpr const char* kCopiesQuery = R"(
  SELECT k.position, true, NULL,
         pg_catalog.sum(pg_catalog.hashtextextended(pg_catalog.concat(t.version), 0::int8)),
         pg_catalog.bool_or({claimed}), pg_catalog.min({digest}), pg_catalog.count(*)
  FROM {rows} {join_keys} GROUP BY k.position ORDER BY k.position)";

constexpr int kFirstValue = 7;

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

}  // namespace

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
        with_values_(with_values),
        is_keyless_(reader.pair_.is_keyless()) {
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
      row.copies = ahead_->integer(0, 6);
      if (!table_.is_stored()) row.version += row.digest;
      if (with_values_ && is_keyless_) row.values = differences_[index].key;
      while (with_values_ && row.values.size() < table_.columns.size())
        row.values.push_back(ahead_->optional_text(0, kFirstValue + row.values.size()));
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
    std::string values;
    for (size_t i = 0; with_values_ && i < row.size(); ++i)
      values += ", " + copied_value(table_.columns[i].type, row[i]);
    return fill(is_keyless_ ? kCopiesQuery : kLookupQuery,
                {{"claimed", "t.claimant OPERATOR(pg_catalog.<>) '0'::xid"},
                 {"digest", sql.digest(row)},
                 {"values", values},
                 {"rows", is_keyless_ ? sql.from(pair.compared_rows(side))
                                      : sql.from(pair.relevant_rows(side), pair.where)},
                 {"join_keys", sql.join_keys(row, differences_)}});
  }

  Connection& connection_;
  const Table& table_;
  const Differences& differences_;
  const bool with_values_;
  const bool is_keyless_;
  std::optional<Result> ahead_;
};

RowReader::RowReader(const Databases& databases, const TablePair& pair)
    : databases_(databases), pair_(pair), sql_{RowSql(pair, kSource), RowSql(pair, kTarget)} {}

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

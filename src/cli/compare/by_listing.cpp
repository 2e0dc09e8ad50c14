#include <utility>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/methods.h"
#include "cli/compare/rows.h"

namespace hellpk::cli {
namespace {

constexpr const char* kListQuery = R"(
  DECLARE listed NO SCROLL CURSOR FOR
  SELECT {digest}, pg_catalog.num_nulls({key}), {key_texts} FROM {rows} ORDER BY {positions})";
constexpr int kFirstKey = 2;

// One side's rows, in the order in which Key compares.
class Listing {
 public:
  Listing(Connection& connection, const TablePair& pair, Side side)
      : connection_(connection), table_(pair.tables[side]), key_size_(pair.key_size) {
    set_search_path(connection, pair);
    require_as_described(connection, table_,
                         connection.query("SELECT " + change_since_described(table_)));
    const RowSql sql(connection, table_, key_size_);
    const RowSql::Expressions row = sql.row();
    std::vector<std::string> texts;
    std::vector<std::string> positions;
    for (size_t i = 0; i < key_size_; ++i) {
      texts.push_back("pg_catalog.concat(" + table_.columns[i].type.exact_text(row[i]) +
                      ") COLLATE pg_catalog.\"C\"");
      positions.push_back(std::to_string(kFirstKey + i + 1));
    }
    connection.query(fill(kListQuery, {{"digest", sql.digest(row)},
                                       {"key", join({row.begin(), row.begin() + key_size_})},
                                       {"key_texts", join(texts)},
                                       {"rows", sql.from(pair.compared_rows(side))},
                                       {"positions", join(positions)}}));
    advance();
  }

  bool done() const { return batch_.rows() == 0; }
  const Key& key() const { return key_; }
  std::string_view digest() const { return batch_.view(row_, 0); }
  int64_t count() const { return count_; }

  void advance() {
    if (++row_ >= batch_.rows()) {
      batch_ = connection_.execute("FETCH " + std::to_string(kBatchRows) + " FROM listed");
      row_ = 0;
    }
    if (done()) {
      connection_.execute("CLOSE listed");
      return;
    }
    const Key previous = std::exchange(key_, {});
    for (size_t i = 0; i < key_size_; ++i) key_.push_back(batch_.text(row_, kFirstKey + i));
    const bool has_null = batch_.integer(row_, 1) > 0;
    if (has_null || key_ == previous) {
      connection_.fail("key " + display(key_) + (has_null ? " holds a null" : " is repeated") +
                       " in " + table_.name +
                       "\nHINT: Give as the key some columns that identify a row.");
    }
    ++count_;
  }

 private:
  Connection& connection_;
  const Table& table_;
  const size_t key_size_;
  Result batch_{nullptr};
  int row_ = 0;
  Key key_;
  int64_t count_ = 0;
};

}  // namespace

Both<Reading> compare_by_listing(const Databases& databases, const TablePair& pair,
                                 const CompareOptions&, const Consumer& consume) {
  set_activity(pair.name() + ": listing the rows");
  Listing source(databases[kSource], pair, kSource);
  Listing target(databases[kTarget], pair, kTarget);
  Differences differences;
  while (!source.done() || !target.done()) {
    const Kind kind = target.done()                 ? kMissing
                      : source.done()               ? kExtra
                      : source.key() < target.key() ? kMissing
                      : target.key() < source.key() ? kExtra
                                                    : kChanged;
    if (kind != kChanged || source.digest() != target.digest())
      differences.push_back({kind, (kind == kExtra ? target : source).key(), std::nullopt});
    if (kind != kExtra) source.advance();
    if (kind != kMissing) target.advance();
    if (differences.size() == kBatchRows) consume(std::exchange(differences, {}));
  }
  if (!differences.empty()) consume(differences);
  return {{{source.count(), "listing"}, {target.count(), "listing"}}};
}

}  // namespace hellpk::cli

#include "cli/compare/batch.h"

#include "cli/base/text.h"
#include "cli/compare/row_sql.h"
#include "cli/compare/snapshot.h"

namespace hellpk::cli {
namespace {

// A table that differs is read again, which for one of this size takes a few milliseconds.
constexpr int64_t kMostPages = 256;

// Planning costs more than reading here, and the subquery of RowSql::from() would add to that.
constexpr const char* kSumQuery =
    "SELECT pg_catalog.count(*), pg_catalog.sum({hash}) FROM {table} WHERE {filter}";

}  // namespace

bool suits_batch(const TablePair& pair) {
  return !pair.where && !pair.pins_search_path() &&
         std::ranges::all_of(pair.tables, [](const Table& table) {
           return table.kind == 'r' && table.descendants.empty() && !table.has_tree &&
                  table.pages <= kMostPages;
         });
}

std::vector<std::optional<int64_t>> find_equal_tables(const Databases& databases,
                                                      std::span<const TablePair* const> pairs) {
  const auto sums = on_both_sides([&](Side side) {
    Connection& connection = databases[side];
    std::vector<Query> queries{{"SET LOCAL lock_timeout = 1"}, {"SAVEPOINT batch"}};
    std::vector<const Table*> tables;
    for (const TablePair* pair : pairs) {
      tables.push_back(&pair->tables[side]);
      const RowSql sql(*pair, side);
      const RowSql::Expressions row = sql.columns("");
      queries.push_back(
          {.sql = fill(kSumQuery, {{"hash", sql.hash(row, row.size())},
                                   {"table", tables.back()->rows()},
                                   {"filter", pair->compared_rows(side).value_or("true")}}),
           .may_fail = true});
      queries.push_back({"ROLLBACK TO batch"});
    }
    queries.push_back({std::string("SET LOCAL search_path = ") + kPinnedSearchPath});
    queries.push_back(changed_tables_query(tables));
    queries.push_back({kReleaseLocks});
    connection.use_user_search_path();
    return connection.pipeline(queries);
  });

  std::vector<std::optional<int64_t>> rows(pairs.size());
  Both<std::vector<std::string>> changed;
  for (const Side side : kSides) {
    const Result& answer = sums[side].end()[-2];
    if (answer.error()) return rows;
    changed[side] = answer.column(0);
  }
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto has_changed = [&](Side side) {
      return std::ranges::count(changed[side], pairs[i]->tables[side].oid) > 0;
    };
    if (std::ranges::any_of(kSides, has_changed)) continue;
    const Result& source = sums[kSource][2 + 2 * i];
    const Result& target = sums[kTarget][2 + 2 * i];
    if (!source.error() && !target.error() && source.view(0, 0) == target.view(0, 0) &&
        source.view(0, 1) == target.view(0, 1))
      rows[i] = source.integer(0, 0);
  }
  return rows;
}

}  // namespace hellpk::cli

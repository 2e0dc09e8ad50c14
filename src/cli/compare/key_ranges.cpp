#include "cli/compare/key_ranges.h"

#include <set>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// Where rows lie in key order, only the number of pages makes a sample even. A few rows of each
// will do.
constexpr double kSampledPages = 2000;
constexpr const char* kSampleQuery = R"(
  SELECT DISTINCT {key} FROM {table} TABLESAMPLE pg_catalog.system ({percent})
  WHERE pg_catalog.float8lt(pg_catalog.random(), 0.03) AND pg_catalog.num_nulls({key}) OPERATOR(pg_catalog.=) 0
  ORDER BY {positions})";

// A tree keeps text in the order of its collation, and the other side may have another.
bool is_ordered_alike(const Databases& databases, const TablePair& pair, const Type& type) {
  static const std::set<std::string> scalars{"int8", "uuid", "date", "timestamp", "timestamptz"};
  if (type.scalar == "text")
    return type.is_built_in && databases.have_same_bytes() &&
           std::ranges::none_of(pair.tables, &Table::has_tree);
  return type.is_built_in ? scalars.contains(type.scalar) : type.scalar == "hellpk";
}

// Exact types leave no room for an overload.
std::string typed(const Column& column, const std::string& value) {
  const Type& type = column.type;
  if (type.scalar == "text") return value + "::text COLLATE pg_catalog.\"C\"";
  return value + "::" + (type.scalar == "int8" ? "int8" : type.name);
}

std::string precedes(Connection& connection, const Table& table,
                     const std::vector<std::string>& bound) {
  std::string condition;
  for (size_t i = bound.size(); i-- > 0;) {
    const Column& column = table.columns[i];
    const std::string pattern = condition.empty()
                                    ? "{value} OPERATOR({schema}.<) {bound}"
                                    : "{value} OPERATOR({schema}.<) {bound} OR {value} "
                                      "OPERATOR({schema}.=) {bound} AND ({rest})";
    condition = fill(
        pattern,
        {{"value", column.type.scalar == "int8" ? column.quoted : typed(column, column.quoted)},
         {"bound", typed(column, quote_literal(bound[i]))},
         {"schema", column.type.is_built_in ? "pg_catalog" : connection.extension_schema()},
         {"rest", condition}});
  }
  return condition;
}

// IS TRUE keeps the planner from an index, which might be damaged. A NULL in the key falls into
// some range, and is refused there.
std::string condition_for(Connection& connection, const Table& table, const KeyRange& range) {
  std::vector<std::string> tests;
  if (!range.lower.empty())
    tests.push_back('(' + precedes(connection, table, range.lower) + ") IS NOT TRUE");
  if (!range.upper.empty())
    tests.push_back('(' + precedes(connection, table, range.upper) + ") IS TRUE");
  return join(tests, " AND ");
}

}  // namespace

std::vector<KeyRange> split_by_key(const Databases& databases, const TablePair& pair,
                                   size_t count) {
  const Side larger = pair.tables[kSource].pages >= pair.tables[kTarget].pages ? kSource : kTarget;
  const Table& table = pair.tables[larger];
  std::vector<KeyRange> ranges(1);
  if (count == 1 || std::ranges::all_of(pair.tables, &Table::has_tree)) return ranges;
  std::vector<std::string> key;
  for (size_t i = 0; i < pair.key_size; ++i) {
    if (!is_ordered_alike(databases, pair, table.columns[i].type)) return ranges;
    key.push_back(typed(table.columns[i], table.columns[i].quoted));
  }

  const double percent =
      std::min(100.0, 100 * kSampledPages / static_cast<double>(table.pages + 1));
  const Result sample =
      databases[larger].query(fill(kSampleQuery, {{"key", join(key)},
                                                  {"table", table.rows()},
                                                  {"percent", std::to_string(percent)},
                                                  {"positions", join(numbered("", key.size()))}}));
  if (static_cast<size_t>(sample.rows()) < count) return ranges;
  ranges.resize(count);
  for (size_t n = 1; n < count; ++n) {
    for (size_t i = 0; i < key.size(); ++i)
      ranges[n].lower.push_back(sample.text(sample.rows() * n / count, i));
    ranges[n - 1].upper = ranges[n].lower;
  }
  for (KeyRange& range : ranges) {
    for (const Side side : kSides)
      range.condition[side] = condition_for(databases[side], pair.tables[side], range);
  }
  return ranges;
}

}  // namespace hellpk::cli

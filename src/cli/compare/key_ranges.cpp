#include "cli/compare/key_ranges.h"

#include <set>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// Where rows lie in key order, only the number of pages makes a sample even. A few rows of each
// will do.
constexpr double kSampledPages = 2000;
constexpr const char* kSampleQuery = R"(
  SELECT {key}, pg_catalog.min(ctid) FROM {table} TABLESAMPLE pg_catalog.system ({percent})
  WHERE pg_catalog.float8lt(pg_catalog.random(), 0.03) AND pg_catalog.num_nulls({key}) OPERATOR(pg_catalog.=) 0
  GROUP BY {positions} ORDER BY {positions})";

// Each stray row costs two lookups.
constexpr int kSampledRowsPerStray = 500;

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

// A ctid's page and position.
std::pair<int64_t, int64_t> address_in(const std::string& ctid) {
  return {std::stoll(ctid.substr(1)), std::stoll(ctid.substr(ctid.find(',') + 1))};
}

// `sample` has keys in order, and their addresses.
void split_by_pages(const Result& sample, Side side, std::vector<KeyRange>& ranges) {
  const std::vector<std::string> ctids = sample.column(1);
  const auto first_of = [&](size_t n) { return ctids.size() * n / ranges.size(); };
  std::vector<std::pair<int64_t, int64_t>> bounds;
  for (size_t n = 1; n < ranges.size(); ++n) bounds.push_back(address_in(ctids[first_of(n)]));
  if (!std::ranges::is_sorted(bounds)) return;
  size_t strays = 0;
  for (size_t n = 0; n < ranges.size(); ++n) {
    for (size_t row = first_of(n); row < first_of(n + 1); ++row)
      strays += std::ranges::upper_bound(bounds, address_in(ctids[row])) !=
                bounds.begin() + static_cast<ptrdiff_t>(n);
  }
  if (strays > ctids.size() / kSampledRowsPerStray) return;

  const auto test = [&](const std::string& comparison, size_t n) {
    return n == 0 || n == ranges.size() ? "true"
                                        : "ctid OPERATOR(pg_catalog." + comparison + ") " +
                                              quote_literal(ctids[first_of(n)]) + "::tid";
  };
  for (size_t n = 0; n < ranges.size(); ++n)
    ranges[n].pages[side] = test(">=", n) + " AND " + test("<", n + 1);
}

bool has_integer_key(const TablePair& pair) {
  return pair.key_size == 1 && std::ranges::all_of(pair.tables, [](const Table& table) {
           return table.columns[0].type.scalar == "int8" &&
                  table.key == std::vector{table.columns[0].name};
         });
}

}  // namespace

std::vector<KeyRange> split_by_key(const Databases& databases, const TablePair& pair,
                                   size_t count) {
  const auto work = [&](Side side) {
    return std::pair{!pair.tables[side].has_tree, pair.tables[side].pages};
  };
  const Side busier = work(kSource) >= work(kTarget) ? kSource : kTarget;
  const Table& table = pair.tables[busier];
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
      databases[busier].query(fill(kSampleQuery, {{"key", join(key)},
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
  if (pair.tables[other(busier)].has_tree && table.stands_alone() && has_integer_key(pair) &&
      !pair.where)
    split_by_pages(sample, busier, ranges);
  return ranges;
}

}  // namespace hellpk::cli

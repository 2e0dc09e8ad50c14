#include <algorithm>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/key_ranges.h"
#include "cli/compare/methods.h"

namespace hellpk::cli {
namespace {

constexpr unsigned kByteaOid = 17;

// Every argument is given, in its exact type, so that no overload can win.
constexpr const char* kOpenQuery = R"(
  SELECT {schema}.{function}($1::regclass, $2::name[], $3::name[], $4::text, $5::boolean,
                             $6::boolean, NULL::integer, NULL::integer, NULL::integer{bounds}))";

// reconcile_open() has no ONLY.
std::optional<std::string> row_filter(const TablePair& pair, Side side) {
  if (!pair.tables[side].without_heirs) return pair.compared_rows(side);
  return "tableoid OPERATOR(pg_catalog.=) " + quote_literal(pair.tables[side].oid) + " AND " +
         pair.compared_rows(side).value_or("true");
}

// The bounds must fit the key's type, and a tree knows no other filter.
bool may_ask_tree(const TablePair& pair, Side side) {
  const auto& [source, target] = pair.tables;
  for (size_t i = 0; i < pair.key_size; ++i) {
    if (source.columns[i].type.scalar == "int8" &&
        source.columns[i].type.name != target.columns[i].type.name)
      return false;
  }
  return pair.tables[side].has_tree && !row_filter(pair, side);
}

std::string bound_argument(const std::vector<std::string>& bound) {
  return ", " + (bound.empty() ? "NULL" : quote_literal(array_text(bound))) + "::text[]";
}

// One table's handle on each side.
class Exchange {
 public:
  Exchange(const Databases& databases, const TablePair& pair, const CompareOptions& options,
           const KeyRange& range)
      : databases_(databases), pair_(pair) {
    set_activity(pair.name() + ": reading the rows");
    std::vector<std::string> columns;
    for (const Column& column : pair.tables[kSource].columns) columns.push_back(column.name);
    const std::vector<std::string> key(columns.begin(), columns.begin() + pair.key_size);
    // A physical copy's tree is a copy of the other tree, and says nothing about its own rows.
    const bool scan = options.scan || pair.replicated.physical_copy;
    for (const Side side : kSides) {
      std::optional<std::string> filter = row_filter(pair, side);
      if (const auto& condition = range.condition[side])
        filter = *condition + " AND " + filter.value_or("true");
      const bool has_bounds = range.condition[side] && may_ask_tree(pair, side);
      databases[side].send(
          fill(kOpenQuery,
               {{"schema", databases[side].extension_schema()},
                {"function", has_bounds ? "_hellpk_reconcile_open_range" : "reconcile_open"},
                {"bounds",
                 has_bounds ? bound_argument(range.lower) + bound_argument(range.upper) : ""}}),
          {pair.tables[side].oid, array_text(key), array_text(columns), filter,
           options.sha256 ? "on" : "off", scan ? "on" : "off"});
    }
    const Both<Result> opened = databases.receive();
    for (const Side side : kSides) handles_[side] = std::to_string(opened[side].integer(0, 0));
  }

  void reconcile() const {
    std::optional<std::string> message = call(kSource, "reconcile_initiate", "", {});
    for (int round = 1; message; ++round) {
      set_activity(pair_.name() + ": comparing, round " + std::to_string(round));
      for (const Side side : {kTarget, kSource}) {
        message = call(side, "reconcile_respond", ", $1::bytea", {{message, Format::kBinary}});
      }
    }
  }

  Both<Result> call_both(const std::string& columns, const char* name) const {
    for (const Side side : kSides)
      databases_[side].send("SELECT " + columns + " FROM " + function(side, name));
    return databases_.receive();
  }

  void read_differences(int64_t total, const Consumer& consume) const {
    if (total == 0) return;
    std::string key;
    for (size_t i = 1; i <= pair_.key_size; ++i) key += ", (d).key[" + std::to_string(i) + ']';
    Connection& source = databases_[kSource];
    const std::string fetch = "FETCH " + std::to_string(kBatchRows) + " FROM differences";
    const std::string all = "SELECT (d).difference" + key + " FROM (SELECT " +
                            function(kSource, "reconcile_differences") + " AS d) s";
    if (total <= kBatchRows) return consume(parse(source.query(all)));

    // The server makes each batch while the one before is being consumed.
    source.execute("DECLARE differences NO SCROLL CURSOR FOR " + all);
    source.send(fetch);
    for (int64_t done = 0; done < total; done += kBatchRows) {
      set_activity(pair_.name() + ": " + std::to_string(done) + " of " +
                   counted(total, "difference"));
      const Result batch = source.receive();
      source.send(done + kBatchRows < total ? fetch : "CLOSE differences");
      consume(parse(batch));
    }
    source.receive();
  }

 private:
  std::string function(Side side, const char* name, const char* more_arguments = "") const {
    return databases_[side].extension_schema() + '.' + name + '(' + handles_[side] +
           more_arguments + ')';
  }

  std::optional<std::string> call(Side side, const char* name, const char* more_arguments,
                                  const Parameters& parameters) const {
    const Result answer = databases_[side].query("SELECT " + function(side, name, more_arguments),
                                                 parameters, Format::kBinary);
    if (answer.type(0) != kByteaOid)
      databases_[side].fail(std::string(name) + "() does not return bytea");
    return answer.optional_text(0, 0);
  }

  Differences parse(const Result& rows) const {
    Differences differences(rows.rows());
    for (int row = 0; row < rows.rows(); ++row) {
      const auto* kind = std::find(kKindNames.begin(), kKindNames.end(), rows.view(row, 0));
      if (kind == kKindNames.end()) databases_[kSource].fail("unknown kind of difference");
      differences[row].kind = static_cast<Kind>(kind - kKindNames.begin());
      for (size_t i = 1; i <= pair_.key_size; ++i)
        differences[row].key.push_back(rows.text(row, i));
    }
    return differences;
  }

  const Databases& databases_;
  const TablePair& pair_;
  Both<std::string> handles_;
};

}  // namespace

Both<Reading> compare_by_extension(const Jobs& jobs, const TablePair& pair,
                                   const CompareOptions& options, const Consumer& consume) {
  const std::vector<KeyRange> ranges = split_by_key(*jobs[0], pair, jobs.size());
  std::vector<std::future<Exchange>> exchanges;
  for (size_t job = 0; job < ranges.size(); ++job) {
    exchanges.push_back(std::async(job == 0 ? std::launch::deferred : std::launch::async, [&, job] {
      Exchange exchange(*jobs[job], pair, options, ranges[job]);
      exchange.reconcile();
      return exchange;
    }));
  }

  Both<Reading> read;
  for (auto& pending : exchanges) {
    const Exchange exchange = pending.get();
    const Both<Result> info =
        exchange.call_both("rows, method, missing, extra, changed", "reconcile_info");
    const Result& counts = info[kSource];
    exchange.read_differences(counts.integer(0, 2) + counts.integer(0, 3) + counts.integer(0, 4),
                              consume);
    for (const Side side : kSides) {
      read[side].rows += info[side].integer(0, 0);
      if (read[side].method != "scan") read[side].method = info[side].view(0, 1);
    }
  }
  return read;
}

}  // namespace hellpk::cli

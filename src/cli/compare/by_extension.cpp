#include <algorithm>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/key_ranges.h"
#include "cli/compare/methods.h"
#include "cli/compare/strays.h"

namespace hellpk::cli {
namespace {

constexpr unsigned kByteaOid = 17;

// Every argument is given, in its exact type, so that no overload can win.
constexpr const char* kOpenQuery = R"(
  SELECT handle::text, {first_message}
  FROM {schema}.{function}($1::regclass, $2::name[], $3::name[], $4::text, $5::boolean,
                           $6::boolean, NULL::integer, NULL::integer, NULL::integer{bounds}) AS handle)";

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
      if (const auto& condition = range.pages[side] ? range.pages[side] : range.condition[side])
        filter = *condition + " AND " + filter.value_or("true");
      const bool has_bounds = range.condition[side] && may_ask_tree(pair, side);
      const std::string& schema = databases[side].extension_schema();
      databases[side].send(
          fill(
              kOpenQuery,
              {{"schema", schema},
               {"first_message", side == kSource ? schema + ".reconcile_initiate(handle)" : "NULL"},
               {"function", has_bounds ? "_hellpk_reconcile_open_range" : "reconcile_open"},
               {"bounds",
                has_bounds ? bound_argument(range.lower) + bound_argument(range.upper) : ""}}),
          {pair.tables[side].oid, array_text(key), array_text(columns), filter,
           options.sha256 ? "on" : "off", scan ? "on" : "off"},
          Format::kBinary);
    }
    const Both<Result> opened = databases.receive();
    for (const Side side : kSides) handles_[side] = std::to_string(opened[side].integer(0, 0));
    message_ = message_in(kSource, opened[kSource], 1);
  }

  void reconcile() {
    for (int round = 1; message_; ++round) {
      set_activity(pair_.name() + ": comparing, round " + std::to_string(round));
      for (const Side side : {kTarget, kSource}) {
        const Result answer =
            databases_[side].query("SELECT " + function(side, "reconcile_respond", ", $1::bytea"),
                                   {{message_, Format::kBinary}}, Format::kBinary);
        message_ = message_in(side, answer, 0);
      }
    }
  }

  // The server makes each batch of differences while the one before is being consumed. They are
  // taken off `allowance`, and none is handed over once that is negative.
  Both<Reading> finish(const Consumer& consume, int64_t& allowance) const {
    const auto info_query = [&](Side side) {
      return "SELECT rows, method, missing, extra, changed FROM " +
             function(side, "reconcile_info");
    };
    std::string key;
    for (size_t i = 1; i <= pair_.key_size; ++i) key += ", (d).key[" + std::to_string(i) + ']';
    const std::string fetch = "FETCH " + std::to_string(kBatchRows) + " FROM differences";
    Connection& source = databases_[kSource];
    databases_[kTarget].send(info_query(kTarget));
    std::vector<Result> answers = source.pipeline(
        {{info_query(kSource)},
         {"DECLARE differences NO SCROLL CURSOR FOR SELECT (d).difference" + key +
          " FROM (SELECT " + function(kSource, "reconcile_differences") + " AS d) s"},
         {fetch}});
    const Result& info = answers[0];
    const Result target_info = databases_[kTarget].receive();

    const int64_t total = info.integer(0, 2) + info.integer(0, 3) + info.integer(0, 4);
    Result batch = std::move(answers[2]);
    allowance -= total;
    for (int64_t done = 0; done < total && allowance >= 0; done += kBatchRows) {
      set_activity(pair_.name() + ": " + std::to_string(done) + " of " +
                   counted(total, "difference"));
      const bool has_more = done + kBatchRows < total;
      if (has_more) source.send(fetch);
      consume(parse(batch));
      if (has_more) batch = source.receive();
    }
    source.defer("CLOSE differences");
    return {{{info.integer(0, 0), info.text(0, 1)},
             {target_info.integer(0, 0), target_info.text(0, 1)}}};
  }

 private:
  std::string function(Side side, const char* name, const char* more_arguments = "") const {
    return databases_[side].extension_schema() + '.' + name + '(' + handles_[side] +
           more_arguments + ')';
  }

  std::optional<std::string> message_in(Side side, const Result& answer, int column) const {
    if (answer.type(column) != kByteaOid) databases_[side].fail("a message is not of type bytea");
    return answer.optional_text(0, column);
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
  std::optional<std::string> message_;  // the next to be carried
};

// Nothing if there are more differences than `allowance`.
std::optional<Both<Reading>> compare_ranges(const Jobs& jobs, const TablePair& pair,
                                            const CompareOptions& options,
                                            const std::vector<KeyRange>& ranges,
                                            const Consumer& consume, int64_t allowance) {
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
    const Both<Reading> part = pending.get().finish(consume, allowance);
    for (const Side side : kSides) {
      read[side].rows += part[side].rows;
      if (read[side].method != "scan") read[side].method = part[side].method;
    }
  }
  return allowance < 0 ? std::nullopt : std::optional(read);
}

}  // namespace

Both<Reading> compare_by_extension(const Jobs& jobs, const TablePair& pair,
                                   const CompareOptions& options, const Consumer& consume) {
  std::vector<KeyRange> ranges = split_by_key(*jobs[0], pair, jobs.size());
  if (ranges[0].pages[kSource] || ranges[0].pages[kTarget]) {
    Strays strays;
    if (const auto read = compare_ranges(jobs, pair, options, ranges,
                                         std::bind_front(&Strays::add, &strays), Strays::kMost)) {
      strays.resolve(*jobs[0], pair, consume);
      return *read;
    }
    for (KeyRange& range : ranges) range.pages = {};
  }
  return compare_ranges(jobs, pair, options, ranges, consume, INT64_MAX).value_or(Both<Reading>());
}

}  // namespace hellpk::cli

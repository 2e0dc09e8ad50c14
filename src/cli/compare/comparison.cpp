#include "cli/compare/comparison.h"

#include <algorithm>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/listing.h"
#include "cli/compare/rows.h"

namespace hellpk::cli {
namespace {

using Consumer = std::function<void(const Differences&)>;

constexpr unsigned kByteaOid = 17;

// Every argument is given, in its exact type, so that no overload can win.
constexpr const char* kOpenQuery = R"(
  SELECT change, CASE WHEN change IS NULL THEN {schema}.reconcile_open(
           $1::regclass, $2::name[], $3::name[], $4::text, $5::boolean, $6::boolean,
           NULL::integer, NULL::integer, NULL::integer) END
  FROM (SELECT {change} OFFSET 0) described (change))";

std::optional<std::string> row_filter(const TablePair& pair, Side side) {
  std::optional<std::string> filter = pair.compared_rows(side);
  // reconcile_open() has no ONLY.
  if (!pair.tables[side].without_heirs) return filter;
  return "tableoid OPERATOR(pg_catalog.=) " + quote_literal(pair.tables[side].oid) + " AND " +
         filter.value_or("true");
}

// One table's handle on each side.
class Exchange {
 public:
  Exchange(const Databases& databases, const TablePair& pair, const CompareOptions& options)
      : databases_(databases), pair_(pair) {
    set_activity(pair.name() + ": reading the rows");
    std::vector<std::string> columns;
    for (const Column& column : pair.tables[kSource].columns) columns.push_back(column.name);
    const std::vector<std::string> key(columns.begin(), columns.begin() + pair.key_size);
    for (const Side side : kSides) set_search_path(databases[side], pair);
    // A physical copy's tree is a copy of the other tree, and says nothing about its own rows.
    const bool scan = options.scan || pair.replicated.physical_copy;
    for (const Side side : kSides) {
      databases[side].send(
          fill(kOpenQuery, {{"schema", databases[side].extension_schema()},
                            {"change", change_since_described(pair.tables[side])}}),
          {pair.tables[side].oid, array_text(key), array_text(columns), row_filter(pair, side),
           options.sha256 ? "on" : "off", scan ? "on" : "off"});
    }
    const Both<Result> opened = databases.receive();
    for (const Side side : kSides) {
      require_as_described(databases[side], pair.tables[side], opened[side]);
      handles_[side] = std::to_string(opened[side].integer(0, 1));
    }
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

  // Columns: rows, method, missing, extra, changed.
  Both<Result> info() const {
    for (const Side side : kSides) {
      databases_[side].send("SELECT rows, method, missing, extra, changed FROM " +
                            function(side, "reconcile_info"));
    }
    return databases_.receive();
  }

  void read_differences(int64_t total, const Consumer& consume) const {
    if (total == 0) return;
    std::string key;
    for (size_t i = 1; i <= pair_.key_size; ++i) key += ", (d).key[" + std::to_string(i) + ']';
    Connection& source = databases_[kSource];
    source.execute("DECLARE differences NO SCROLL CURSOR FOR SELECT (d).difference" + key +
                   " FROM (SELECT " + function(kSource, "reconcile_differences") + " AS d) s");
    for (int64_t done = 0; done < total; done += kBatchRows) {
      set_activity(pair_.name() + ": " + std::to_string(done) + " of " +
                   counted(total, "difference"));
      consume(parse(source.execute("FETCH " + std::to_string(kBatchRows) + " FROM differences")));
    }
    source.execute("CLOSE differences");
  }

  void close() const {
    for (const Side side : kSides)
      databases_[side].send("SELECT " + function(side, "reconcile_close"));
    databases_.receive();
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

// A recheck takes a row that it cannot find for deleted, so it must start from rows that were
// found.
Differences with_tuples(const Databases& databases, const TablePair& pair,
                        Differences differences) {
  RowReader(databases, pair)
      .read(differences, /*with_values=*/false, [&](size_t i, const Both<Row>& rows) {
        check_found(pair, differences[i], rows);
        differences[i].compared_tuples = {rows[kSource].tuple(), rows[kTarget].tuple()};
      });
  return differences;
}

// Whether changes from a third server may be on their way to one side, and not through the other.
bool may_lag_unseen(const Replicated& replicated, Side side) {
  return replicated.feeds.empty() || std::ranges::any_of(replicated.feeds, [&](const Feed& feed) {
           return feed.subscription && feed.leader != side;
         });
}

}  // namespace

// The locks come first: to an older snapshot, a table that was truncated or rewritten looks empty.
void begin_reading(const Databases& databases, const std::vector<TablePair>& pairs) {
  set_activity("waiting for locks");
  on_both_sides([&](Side side) {
    std::string script = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;";
    for (const TablePair& pair : pairs) {
      const Table& table = pair.tables[side];
      if (table.kind != 'm') script += "LOCK " + table.rows() + " IN ACCESS SHARE MODE;";
    }
    return databases[side].execute(script + "SAVEPOINT reading");
  });
}

void resume_reading(const Databases& databases) {
  for (const Side side : kSides) databases[side].execute("ROLLBACK TO reading");
}

void end_reading(const Databases& databases) {
  for (const Side side : kSides) databases[side].execute("COMMIT");
}

std::string compare(const Databases& databases, const TablePair& pair,
                    const CompareOptions& options, const Consumer& consume) {
  const bool is_rechecked = !pair.replicated.feeds.empty() && !options.ignore_lag;
  const Consumer hand_over = [&](const Differences& differences) {
    is_rechecked ? consume(with_tuples(databases, pair, differences)) : consume(differences);
  };

  Both<int64_t> rows{};
  Both<std::string> method{"listing", "listing"};
  if (std::ranges::any_of(pair.tables[kSource].columns, &Column::as_bytes)) {
    rows = compare_by_listing(databases, pair, hand_over);
  } else {
    const Exchange exchange(databases, pair, options);
    exchange.reconcile();
    const Both<Result> info = exchange.info();
    const Result& counts = info[kSource];
    exchange.read_differences(counts.integer(0, 2) + counts.integer(0, 3) + counts.integer(0, 4),
                              hand_over);
    exchange.close();
    for (const Side side : kSides) {
      rows[side] = info[side].integer(0, 0);
      method[side] = info[side].text(0, 1);
    }
  }

  std::vector<std::string> reading;
  for (const Side side : kSides) {
    const std::string& name = pair.tables[side].name;
    reading.push_back(label_of(side) + (name == pair.name() ? "" : ' ' + name) + ' ' +
                      counted(rows[side], "row") + " by " + method[side]);
  }
  return join(reading);
}

void summarize(const TablePair& pair, const Tally& tally, const std::string& reading) {
  note(pair.name() + ": " + tally.text() + " (" + reading + ')');
  if (tally.lag > 0) note("  " + counted(tally.lag, "row") + " differed only by replication lag");
  if (tally.unverified > 0) {
    note("  never seen to agree, and changing too fast to tell lag from drift: " +
         join(tally.unverified_keys, " ") +
         (tally.unverified > std::ssize(tally.unverified_keys) ? " ..." : ""));
  }
  if (pair.published_rows(kSource) || pair.published_rows(kTarget))
    note("  only the published rows were compared");
  const Replicated& replicated = pair.replicated;
  for (const Side side : kSides) {
    const auto& published = replicated.published[side];
    if (pair.tables[side].includes_heirs()) {
      note(std::string("  with the rows of the tables that inherit from it in ") + label_of(side));
    }
    if (tally.total() == 0) continue;
    if (const auto& name = replicated.awaiting_refresh[side]) {
      note("  subscription " + *name + " will copy it, or a part of it, only once it is refreshed");
    }
    if (published && !published->sends_every_change()) {
      note("  the publication leaves out some kinds of change, which may explain this");
    }
    if (replicated.outside_subscription[side] && may_lag_unseen(replicated, side)) {
      note(fill(
          "  this may be lag: {other} cannot tell how far subscription {name} in {side} is behind",
          {{"other", label_of(other(side))},
           {"name", *replicated.outside_subscription[side]},
           {"side", label_of(side)}}));
    }
  }
}

}  // namespace hellpk::cli

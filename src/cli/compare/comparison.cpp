#include "cli/compare/comparison.h"

#include <algorithm>

#include "cli/compare/text.h"
#include "cli/console.h"

namespace hellpk::cli {
namespace {

constexpr int kBatchRows = 10000;

std::optional<std::string> row_filter(const TablePair& pair, Side side) {
  std::vector<std::string> conditions;
  // reconcile_open() has no ONLY.
  if (pair.tables[side].without_heirs)
    conditions.push_back("tableoid = " + quote_literal(pair.tables[side].oid));
  // The line break ends a comment that the expression may end with.
  if (pair.where) conditions.push_back('(' + *pair.where + "\n)");
  if (const auto published = pair.published_rows(side))
    conditions.push_back('(' + *published + ')');
  return conditions.empty() ? std::nullopt : std::optional(join(conditions, " AND "));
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
    for (const Side side : kSides) {
      databases[side].send(
          "SELECT " + databases[side].extension_schema() +
              ".reconcile_open($1::regclass, key => $2::name[], columns => $3::name[], "
              "row_filter => $4::text, sha256 => $5::boolean, scan => $6::boolean) "
              "WHERE pg_catalog.to_regclass($7)::oid = $1::regclass::oid",
          {pair.tables[side].oid, array_text(key), array_text(columns), row_filter(pair, side),
           options.sha256 ? "on" : "off", options.scan ? "on" : "off", pair.tables[side].name});
    }
    const Both<Result> opened = databases.receive();
    for (const Side side : kSides) {
      // It was described before it was locked.
      if (opened[side].rows() == 0)
        databases[side].fail("table " + pair.tables[side].name + " was replaced meanwhile");
      handles_[side] = opened[side].text(0, 0);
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

  // Columns: rows, method, differences.
  Both<Result> info() const {
    for (const Side side : kSides) {
      databases_[side].send("SELECT rows, method, missing + extra + changed FROM " +
                            function(side, "reconcile_info"));
    }
    return databases_.receive();
  }

  void read_differences(int64_t total,
                        const std::function<void(const Differences&)>& consume) const {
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
    return databases_[side]
        .query("SELECT " + function(side, name, more_arguments), parameters, Format::kBinary)
        .optional_text(0, 0);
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
                    const CompareOptions& options,
                    const std::function<void(const Differences&)>& consume) {
  const Exchange exchange(databases, pair, options);
  exchange.reconcile();
  const Both<Result> info = exchange.info();
  exchange.read_differences(info[kSource].integer(0, 2), consume);
  exchange.close();

  std::vector<std::string> reading;
  for (const Side side : kSides) {
    const std::string& name = pair.tables[side].name;
    reading.push_back(label_of(side) + (name == pair.name() ? "" : ' ' + name) + ' ' +
                      counted(info[side].integer(0, 0), "row") + " by " + info[side].text(0, 1));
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
  const Replicated& replicated = pair.replicated;
  for (const Side side : kSides) {
    const auto& published = replicated.published[side];
    if (pair.published_rows(side)) note("  only the published rows were compared");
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
    if (replicated.feeds.empty() && replicated.outside_subscription[side]) {
      note(fill(
          "  this may be lag: {other} cannot tell how far subscription {name} in {side} is behind",
          {{"other", label_of(other(side))},
           {"name", *replicated.outside_subscription[side]},
           {"side", label_of(side)}}));
    }
  }
}

}  // namespace hellpk::cli

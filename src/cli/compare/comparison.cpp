#include "cli/compare/comparison.h"

#include <algorithm>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/compare/methods.h"
#include "cli/compare/rows.h"

namespace hellpk::cli {
namespace {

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

  const bool as_bytes = std::ranges::any_of(pair.tables[kSource].columns, &Column::as_bytes);
  const auto read =
      (as_bytes ? compare_by_listing : compare_by_extension)(databases, pair, options, hand_over);

  std::vector<std::string> reading;
  for (const Side side : kSides) {
    const std::string& name = pair.tables[side].name;
    reading.push_back(label_of(side) + (name == pair.name() ? "" : ' ' + name) + ' ' +
                      counted(read[side].rows, "row") + " by " + read[side].method);
  }
  return join(reading);
}

}  // namespace hellpk::cli

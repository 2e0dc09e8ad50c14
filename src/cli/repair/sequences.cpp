#include "cli/repair/sequences.h"

#include <algorithm>
#include <set>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/repair/destination.h"

namespace hellpk::cli {
namespace {

// Each stays locked until the commit, in a table that all sessions share.
constexpr size_t kSequencesPerTransaction = 500;

// A default that names its sequence as text, not as regclass, leaves no dependency.
constexpr const char* kUsedBy = R"sql((c.relkind <> 'S' OR c.oid IN (
  SELECT objid FROM pg_depend
  WHERE classid = 'pg_class'::regclass AND refobjid = ANY ({tables}::oid[]) AND deptype IN ('a', 'i')
  UNION ALL
  SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
  WHERE classid = 'pg_attrdef'::regclass AND adrelid = ANY ({tables}::oid[]))
  OR c.relname IN (
    SELECT unnest(ARRAY[found[1], lower(found[1])])::name
    FROM pg_attrdef, regexp_matches(pg_get_expr(adbin, adrelid),
      'nextval\(\(''(?:[^'']*\.)?"?([^''".]+)"?''::text', 'g') AS found
    WHERE adrelid = ANY ({tables}::oid[]))))sql";

constexpr const char* kOwnedQuery = R"(
  SELECT seqrelid::regclass, seqrelid, seqincrement, attname
  FROM pg_attribute JOIN pg_sequence
    ON seqrelid = pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass
  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped)";

constexpr const char* kForbiddenQuery = R"(
  SELECT oid FROM unnest($1::oid[]) oid
  WHERE NOT (has_sequence_privilege(oid, 'SELECT') AND has_sequence_privilege(oid, 'UPDATE')))";

// TARGET's may have passed the value since it was read.
constexpr const char* kAdvance = R"(SELECT setval({literal}, {value}, {is_called}) FROM {name}
  WHERE last_value {before} {value} OR last_value = {value} AND NOT is_called;
)";

// A table of another name has sequences of other names, so these go by the values in SOURCE's rows.
void follow_rows(const Databases& databases, const TablePair& pair, SequenceOutcome& outcome) {
  const Result owned = databases[kTarget].query(kOwnedQuery, {pair.tables[kTarget].oid});
  for (int row = 0; row < owned.rows(); ++row) {
    const Column* column = pair.tables[kSource].find(owned.text(row, 3));
    if (!column || column->type.scalar != "int8") continue;
    const int64_t increment = owned.integer(row, 2);
    const Result last = databases[kSource].query(fill("SELECT {last}({column}::int8) FROM {table}",
                                                      {{"last", increment > 0 ? "max" : "min"},
                                                       {"column", column->quoted},
                                                       {"table", pair.tables[kSource].rows()}}));
    if (last.is_null(0, 0)) continue;
    const Finding finding{"behind", "sequence", "", owned.text(row, 0),
                          "SOURCE has " + last.text(0, 0)};
    outcome.findings.push_back(finding);
    outcome.behind.push_back(
        {finding.name, owned.text(row, 1), increment, last.integer(0, 0), true, {}, finding});
  }
}

}  // namespace

SequenceOutcome compare_sequences_of(const Databases& databases,
                                     const std::vector<const TablePair*>& pairs) {
  std::vector<std::string> oids;
  for (const TablePair* pair : pairs)
    std::ranges::move(pair->tables[kTarget].relatives(), std::back_inserter(oids));
  const Inventory inventory(databases, Selection(),
                            {"true", fill(kUsedBy, {{"tables", quote_literal(array_text(oids))}})});
  SequenceOutcome outcome = compare_sequences(databases, inventory);
  std::erase_if(outcome.findings,
                [](const Finding& finding) { return finding.problem != "behind"; });
  for (const TablePair* pair : pairs) {
    if (pair->tables[kSource].name != pair->tables[kTarget].name)
      follow_rows(databases, *pair, outcome);
  }
  return outcome;
}

std::vector<std::string> advance_sequences(Connection& target, const SequenceOutcome& outcome,
                                           const RepairOptions& options) {
  std::vector<std::string> left = outcome.errors;
  std::vector<std::string> oids(outcome.behind.size());
  std::ranges::transform(outcome.behind, oids.begin(), &SequenceBehind::oid);
  const std::vector<std::string> forbidden =
      options.apply && !oids.empty() ? target.query(kForbiddenQuery, {array_text(oids)}).column(0)
                                     : std::vector<std::string>();

  std::set<std::string> settled;
  std::vector<std::string> scripts;
  size_t count = 0;
  for (const SequenceBehind& sequence : outcome.behind) {
    settled.insert(sequence.finding.line());
    if (std::ranges::count(forbidden, sequence.oid) > 0) {
      left.push_back(sequence.finding.line() + "; advancing it needs SELECT and UPDATE");
      continue;
    }
    if (count++ % kSequencesPerTransaction == 0)
      scripts.emplace_back("SET LOCAL search_path = pg_catalog, pg_temp;\n");
    scripts.back() += fill(kAdvance, {{"literal", quote_literal(sequence.name)},
                                      {"name", sequence.name},
                                      {"value", std::to_string(sequence.last_value)},
                                      {"is_called", sequence.is_called ? "true" : "false"},
                                      {"before", sequence.increment > 0 ? "<" : ">"}});
  }
  for (const std::string& script : scripts) {
    Destination destination(target, options);
    destination.run(script);
    destination.commit();
  }
  if (count > 0)
    note((options.apply ? "advanced " : "--apply would advance ") +
         counted(static_cast<int64_t>(count), "sequence"));
  for (const Finding& finding : outcome.findings) {
    if (!settled.contains(finding.line())) left.push_back(finding.line());
  }
  return left;
}

}  // namespace hellpk::cli

#include "cli/diff/summary.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <system_error>

#include "cli/base/console.h"
#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array kStatusNames{"equal", "different", "not compared"};
constexpr std::array kSkipNames{"excluded", "not published", "unlogged on a standby"};

const std::vector<std::string> kNeverCompared{
    "functions", "extensions",   "foreign tables' rows", "views' queries",
    "rules",     "row security", "replica identity",     "owners",
    "grants",    "settings"};

constexpr const char* kServerQuery = R"(
  SELECT current_database(), current_setting('server_version'), pg_is_in_recovery(),
         CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END,
         to_jsonb(clock_timestamp()) ->> 0)";

const char* name_of(Status status) { return kStatusNames.at(static_cast<size_t>(status)); }
const char* name_of(Skip reason) { return kSkipNames.at(static_cast<size_t>(reason)); }

void add_counts(Json& object, const Tally& tally) {
  for (const Kind kind : {kMissing, kExtra, kChanged}) object[kKindNames[kind]] = tally.kinds[kind];
}

Json or_null(const std::optional<std::string>& text) { return text ? Json(*text) : Json(); }
Json or_null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json describe(const TableResult& table) {
  Json object{{"name", table.name}, {"status", name_of(table.status())}};
  for (const Side side : kSides) {
    object[side == kSource ? "source_rows" : "target_rows"] =
        table.error ? Json() : Json(table.rows[side]);
    object[side == kSource ? "source_method" : "target_method"] =
        or_null_if_empty(table.methods[side]);
  }
  add_counts(object, table.tally);
  object.update({{"lag", table.tally.lag},
                 {"not_verified", table.tally.unverified},
                 {"withheld", or_null(table.withheld)},
                 {"error", or_null(table.error)},
                 {"seconds", table.seconds}});
  return object;
}

Json describe(const CheckResult& check) {
  Json findings = Json::array();
  for (const Finding& finding : check.outcome.findings) {
    findings.push_back({{"problem", finding.problem},
                        {"object", finding.object},
                        {"table", or_null_if_empty(finding.table)},
                        {"name", finding.name},
                        {"detail", or_null_if_empty(finding.detail)}});
  }
  Json object{{"name", check.name},
              {"status", name_of(check.status())},
              {"compared", check.outcome.compared},
              {"differences", check.differences()}};
  if (check.unlisted.total() > 0) add_counts(object, check.unlisted);
  object.update({{"findings", findings},
                 {"remarks", check.outcome.remarks},
                 {"errors", check.outcome.errors},
                 {"seconds", check.seconds}});
  return object;
}

// For --summary, which has not listed them.
std::string problems_of(const CheckResult& check) {
  std::vector<std::string> problems;
  for (Finding finding : check.outcome.findings) {
    finding.detail.clear();
    if (problems.empty() || problems.back() != finding.line()) problems.push_back(finding.line());
  }
  if (check.unlisted.total() > 0) problems.push_back(check.unlisted.text());
  return problems.empty() ? "" : " (" + join_few(problems) + ')';
}

[[noreturn]] void fail_to_write() {
  throw std::system_error(errno, std::generic_category(), "could not write the --report file");
}

}  // namespace

Status TableResult::status() const {
  if (error || tally.unverified > 0) return Status::kNotCompared;
  return tally.total() > 0 ? Status::kDifferent : Status::kEqual;
}

Status CheckResult::status() const {
  if (!outcome.errors.empty()) return Status::kNotCompared;
  return differences() > 0 ? Status::kDifferent : Status::kEqual;
}

Summary::Summary(const DiffOptions& options)
    : options_(options), servers_(std::make_unique<Json>(Json{{"source", {}}, {"target", {}}})) {
  if (!options.report) return;
  report_.open(*options.report);
  if (!report_) fail_to_write();
}

Summary::~Summary() = default;

void Summary::note_servers(const Databases& databases) {
  if (!options_.report) return;
  for (const Side side : kSides) {
    databases[side].pin_search_path();
    databases[side].send(kServerQuery);
  }
  const Both<Result> found = databases.receive();
  for (const Side side : kSides) {
    const Address address = databases[side].address();
    (*servers_)[side == kSource ? "source" : "target"] = {{"host", address.host},
                                                          {"port", address.port},
                                                          {"database", found[side].text(0, 0)},
                                                          {"version", found[side].text(0, 1)},
                                                          {"standby", found[side].boolean(0, 2)},
                                                          {"position", found[side].text(0, 3)},
                                                          {"time", found[side].text(0, 4)}};
  }
}

void Summary::skip(Skip reason, const std::vector<std::string>& names) {
  if (!names.empty()) skipped_[reason].insert(names.begin(), names.end());
}

void Summary::warn(const std::string& text) {
  warnings_.push_back(text);
  note("hellpk: warning: " + text);
}

int64_t Summary::count(Status status) const {
  return std::ranges::count(tables_, status, &TableResult::status);
}

// What could be compared only in part may still have shown a difference.
bool Summary::has(Status status) const {
  if (status == Status::kDifferent) {
    return std::ranges::any_of(tables_,
                               [](const auto& table) { return table.tally.total() > 0; }) ||
           std::ranges::any_of(checks_, [](const auto& check) { return check.differences() > 0; });
  }
  return count(status) + std::ranges::count(checks_, status, &CheckResult::status) > 0;
}

std::string Summary::verdict() const {
  if (has(Status::kDifferent)) return "TARGET is not a complete copy of SOURCE.";
  if (has(Status::kNotCompared))
    return "TARGET may not be a complete copy of SOURCE: not everything could be compared.";
  if (!options_.checks_schema) {
    return std::string(options_.published ? "The published rows" : "The rows") +
           " that were compared are equal. Whether TARGET is a complete copy was not checked.";
  }
  return skipped_.empty() ? "TARGET is a complete copy of SOURCE."
                          : "TARGET is a complete copy of SOURCE, apart from what was skipped.";
}

void Summary::note_totals() const {
  for (const auto& [reason, names] : skipped_) {
    note(fill("skipped {count}, {reason}: {names}",
              {{"count", std::to_string(names.size())},
               {"reason", name_of(reason)},
               {"names", join_few({names.begin(), names.end()})}}));
  }
  if (options_.all || tables_.size() > 1) {
    note(fill("{tables}: {equal} equal, {different} different, {failed} not compared",
              {{"tables", counted(std::ssize(tables_), "table")},
               {"equal", std::to_string(count(Status::kEqual))},
               {"different", std::to_string(count(Status::kDifferent))},
               {"failed", std::to_string(count(Status::kNotCompared))}}));
  }
  for (const CheckResult& check : checks_) {
    note(check.name + ": " + std::to_string(check.outcome.compared) + " checked, " +
         counted(check.differences(), "problem") + (options_.summary ? problems_of(check) : "") +
         (check.status() == Status::kNotCompared ? ", and not all could be checked" : ""));
  }
  if (!options_.all) return;
  if (options_.checks_schema) note("never compared: " + join(kNeverCompared));
  note(verdict());
}

ExitStatus Summary::finish() {
  const ExitStatus status = has(Status::kNotCompared) ? ExitStatus::kError
                            : has(Status::kDifferent) ? ExitStatus::kDifferent
                                                      : ExitStatus::kDone;
  write_report(status, std::nullopt);
  note_totals();
  return status;
}

void Summary::abandon(const std::string& error) { write_report(ExitStatus::kError, error); }

void Summary::write_report(ExitStatus status, const std::optional<std::string>& error) {
  if (!report_.is_open()) return;
  const bool is_complete = status == ExitStatus::kDone && options_.checks_schema;
  Json report{{"version", HELLPK_VERSION},
              {"exit_status", static_cast<int>(status)},
              {"complete", has(Status::kDifferent) ? Json(false)
                           : is_complete           ? Json(true)
                                                   : Json()},
              {"error", or_null(error)},
              {"seconds", seconds_since(started_)}};
  report.update(*servers_);

  Json& totals = report["totals"] = {{"tables", tables_.size()},
                                     {"equal", count(Status::kEqual)},
                                     {"different", count(Status::kDifferent)},
                                     {"not_compared", count(Status::kNotCompared)}};
  Tally rows;
  int64_t problems = 0;
  Json tables = Json::array();
  for (const TableResult& table : tables_) {
    tables.push_back(describe(table));
    for (const Kind kind : {kMissing, kExtra, kChanged})
      rows.kinds[kind] += table.tally.kinds[kind];
  }
  Json checks = Json::array();
  for (const CheckResult& check : checks_) {
    checks.push_back(describe(check));
    problems += check.differences();
  }
  Json skipped = Json::array();
  for (const auto& [reason, names] : skipped_) {
    for (const std::string& name : names)
      skipped.push_back({{"name", name}, {"reason", name_of(reason)}});
  }
  add_counts(totals, rows);
  totals.update({{"other_problems", problems}, {"skipped", skipped.size()}});
  report.update({{"tables", tables},
                 {"checks", checks},
                 {"skipped", skipped},
                 {"warnings", warnings_},
                 {"never_compared", kNeverCompared}});

  report_ << printable_json(report.dump(2, ' ', false, Json::error_handler_t::replace)) << '\n';
  report_.close();
  if (!report_) fail_to_write();
}

}  // namespace hellpk::cli

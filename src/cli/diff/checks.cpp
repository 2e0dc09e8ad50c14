#include "cli/diff/checks.h"

#include <algorithm>
#include <set>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/completeness/large_objects.h"
#include "cli/completeness/schema.h"
#include "cli/completeness/sequences.h"

namespace hellpk::cli {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

void Checks::look_at_subscriptions(const std::vector<TablePair>& named) {
  if (options_.ignore_lag && !options_.checks_schema) return;
  const Clock::time_point start = Clock::now();
  for (SubscriptionTrouble& trouble : check_subscriptions(databases_, options_.wait_seconds)) {
    if (std::ranges::count(troubles_, trouble.finding, &SubscriptionTrouble::finding) == 0)
      announce(troubles_.emplace_back(std::move(trouble)), named);
  }
  watched_seconds_ += seconds_since(start);
}

void Checks::announce(const SubscriptionTrouble& trouble, const std::vector<TablePair>& named) {
  const auto is_affected = [&](const TablePair& pair) { return affects(trouble, pair); };
  // A thousand tables may await their first copy.
  const auto has_its_hint = [&](const auto& said) { return said.hint == trouble.hint; };
  const bool is_first = &*std::ranges::find_if(troubles_, has_its_hint) == &trouble;
  if (options_.checks_schema) {
    if (!options_.summary) show(trouble.finding);
    if (options_.summary && (is_first || trouble.stops_replication())) note(trouble.finding.line());
  } else if (trouble.stops_replication() &&
             (options_.all || std::ranges::any_of(named, is_affected))) {
    summary_.warn(trouble.finding.line());
  } else {
    return;
  }
  if (is_first) note("HINT: " + trouble.hint);
}

void Checks::remove_uncopied(std::vector<TablePair>& pairs) {
  if (options_.checks_schema) return;
  const std::optional<std::string> error = await_first_copies(databases_, pairs, troubles_);
  if (!error) return;
  note("hellpk: " + *error);
  std::erase_if(pairs, [&](const TablePair& pair) {
    const SubscriptionTrouble* trouble = trouble_with(pair);
    if (!trouble || trouble->stops_replication()) return false;
    summary_.add(TableResult{.name = pair.name(), .error = error});
    return true;
  });
}

const SubscriptionTrouble* Checks::trouble_with(const TablePair& pair) const {
  return cli::trouble_with(pair, troubles_);
}

void Checks::run_the_rest(const Plan& plan) {
  selection_ = &plan.selection;
  const Standby standby = find_standby(plan);
  attempt("schema", [&](CheckResult& result) {
    result.outcome = check_schema(standby);
    summary_.skip(Skip::kExcluded, inventory().excluded());
    // The rows were compared on the understanding that this check would name these.
    if (result.outcome.findings.empty() && !plan.one_sided.empty()) {
      result.outcome.errors.push_back("not compared, as only one side had it when the run began: " +
                                      join(plan.one_sided));
    }
    if (const std::vector<std::string> names = tables_newer_than(plan); !names.empty())
      result.outcome.errors.push_back("not compared, as it appeared after the run began: " +
                                      join(names));
  });
  attempt("large objects", [&](CheckResult& result) { check_large_objects(result, standby); });
  attempt("sequences", [&](CheckResult& result) {
    const SequenceOutcome sequences = compare_sequences(databases_, inventory(), standby);
    summary_.skip(Skip::kUnlogged, sequences.unlogged);
    summary_.skip(Skip::kExcluded, sequences.excluded);
    result.outcome = static_cast<const Outcome&>(sequences);
  });
  if (!plan.has_subscriptions) return;

  // One may have failed while the rows were read.
  if (std::ranges::none_of(troubles_, &SubscriptionTrouble::stops_replication))
    look_at_subscriptions();
  summary_.add(CheckResult{"subscriptions", conclude_subscriptions(plan), {}, watched_seconds_});
}

// One check's error does not stop the others.
void Checks::attempt(const char* name, const std::function<void(CheckResult&)>& check) {
  set_activity(std::string("comparing the ") + name);
  const Clock::time_point start = Clock::now();
  CheckResult result{name};
  try {
    check(result);
  } catch (const DatabaseError& error) {
    if (!databases_.are_open()) throw;
    for (const Side side : kSides) databases_[side].abandon();
    result.outcome.errors.emplace_back(error.what());
  }
  for (const Finding& finding : result.outcome.findings) show(finding);
  for (const std::string& remark : result.outcome.remarks) {
    if (!options_.summary) note("note: " + remark);
  }
  for (const std::string& error : result.outcome.errors) note("hellpk: " + error);
  result.seconds = seconds_since(start);
  summary_.add(std::move(result));
}

// One that only one side has is a finding anyway.
std::vector<std::string> Checks::tables_newer_than(const Plan& plan) {
  std::vector<std::string> names;
  for (const auto& [source, target] : inventory().all()) {
    if (source && target && source->has_rows_to_compare() && !plan.listed.contains(source->name))
      names.push_back(source->name);
  }
  return names;
}

Outcome Checks::check_schema(const Standby& standby) {
  Outcome first = compare_schema(databases_, inventory(), options_);
  if (!standby.side || first.findings.empty()) return first;

  standby.catch_up();
  inventory_.reset();
  Outcome second = compare_schema(databases_, inventory(), options_);
  std::set<std::string> seen;
  for (const Finding& finding : first.findings) seen.insert(finding.line());
  std::erase_if(second.findings,
                [&](const Finding& found) { return !seen.contains(found.line()); });
  return second;
}

void Checks::check_large_objects(CheckResult& result, const Standby& standby) const {
  // As in pg_dump, they lie in no schema.
  if (!options_.schemas.empty()) return summary_.skip(Skip::kExcluded, {"large objects"});
  const auto consume = [&](Kind kind, const std::string& oid) {
    ++result.unlisted.kinds[kind];
    if (result.unlisted.total() <= options_.limit)
      show({kKindNames[kind], "large object", "", oid, ""});
  };
  result.outcome = compare_large_objects(databases_, consume, standby);
}

Outcome Checks::conclude_subscriptions(const Plan& plan) {
  Outcome outcome;
  std::set<std::string> names;
  for (const SubscriptionTrouble& trouble : troubles_) {
    names.insert(trouble.subscription.name);
    outcome.findings.push_back(trouble.finding);
  }
  for (const TablePair& pair : plan.pairs) {
    for (const Feed& feed : pair.replicated.feeds) {
      if (feed.subscription) names.insert(feed.subscription->name);
    }
    for (const auto& name : pair.replicated.awaiting_refresh) {
      if (!name) continue;
      names.insert(*name);
      show(outcome.findings.emplace_back(
          Finding{"stale", "subscription", "", *name,
                  "it will copy " + pair.name() + " only after REFRESH PUBLICATION"}));
    }
  }
  outcome.compared = std::ssize(names);
  return outcome;
}

Standby Checks::find_standby(const Plan& plan) const {
  if (!plan.standby_feed) return {};
  const Feed feed = *plan.standby_feed;
  return {other(feed.upstream), [this, feed] {
            Table whole;
            whole.name = "the database";
            if (!options_.ignore_lag)
              wait_for_replica(databases_, feed, whole, options_.wait_seconds);
          }};
}

const Inventory& Checks::inventory() {
  return inventory_ ? *inventory_ : inventory_.emplace(databases_, *selection_);
}

// The lines of --json are all about rows.
void Checks::show(const Finding& finding) const {
  if (options_.summary) return;
  options_.json ? note(finding.line()) : print(finding.line() + '\n');
}

}  // namespace hellpk::cli

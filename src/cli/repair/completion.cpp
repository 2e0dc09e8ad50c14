#include "cli/repair/completion.h"

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/completeness/large_objects.h"
#include "cli/completeness/schema.h"
#include "cli/completeness/withheld.h"
#include "cli/repair/drift.h"
#include "cli/repair/large_objects.h"
#include "cli/repair/sequences.h"

namespace hellpk::cli {
namespace {

class Completion {
 public:
  Completion(const Databases& databases, const Plan& plan, const RepairedRows& rows,
             const RepairOptions& options)
      : databases_(databases), plan_(plan), rows_(rows), options_(options) {}

  bool run() {
    if (options_.stops_after_rows) {
      if (options_.resync) attempt("tables that are not subscribed", [&] { list_other_rows(); });
      return is_complete_;
    }
    if (!options_.all) {
      if (!rows_.tables.empty())
        attempt("sequences", [&] { advance(compare_sequences_of(databases_, rows_.tables)); });
      return is_complete_;
    }
    bool has_other_rows = plan_.has_subscriptions;
    attempt("large objects", [&] { repair_large_objects(); });
    attempt("schema and sequences", [&] {
      const Inventory inventory(databases_, plan_.selection);
      advance(compare_sequences(databases_, inventory));
      list_schema(inventory);
      has_other_rows |= std::ranges::any_of(inventory.all(), [](const Namesakes& relations) {
        return relations[kSource] && relations[kSource]->kind == 'm';
      });
    });
    if (has_other_rows) attempt("materialized views and withheld data", [&] { list_other_rows(); });
    return is_complete_;
  }

 private:
  void attempt(const std::string& what, const std::function<void()>& step) {
    set_activity("checking " + what);
    try {
      databases_.abandon();
      for (const Side side : kSides) databases_[side].pin_search_path();
      step();
    } catch (const std::runtime_error& error) {
      leave(what + ", after an error: " + error.what());
    }
  }

  void leave(const std::string& line) {
    note("left: " + line);
    is_complete_ = false;
  }

  void advance(const SequenceOutcome& sequences) {
    for (const std::string& line : advance_sequences(databases_[kTarget], sequences, options_))
      leave(line);
    if (!options_.apply && !sequences.behind.empty()) is_complete_ = false;
  }

  void repair_large_objects() {
    // As in pg_dump, they lie in no schema.
    if (!options_.schemas.empty()) return;
    LargeObjects oids;
    Tally tally;
    compare_large_objects(databases_, [&](Kind kind, const std::string& oid) {
      oids[kind].push_back(oid);
      ++tally.kinds[kind];
    });
    if (tally.total() == 0) return;
    const std::string found = "large objects (" + tally.text() + "): ";
    if (!options_.delete_extra) oids[kExtra].clear();
    if (const auto column = reference_outside(databases_, plan_.pairs))
      return leave(found + *column + " may refer to them, and is not repaired in all its rows");
    for (const std::string& line : remove_forbidden(databases_, oids)) leave(line);
    const int64_t copies = std::ssize(oids[kMissing]) + std::ssize(oids[kChanged]);
    if (options_.max_changes &&
        rows_.changes + copies + std::ssize(oids[kExtra]) > *options_.max_changes)
      return leave(found + "too many for --max-changes");
    if (!options_.apply) return leave(found + "only --apply copies them");

    copy_large_objects(databases_, oids[kMissing], /*are_new=*/true);
    copy_large_objects(databases_, oids[kChanged], /*are_new=*/false);
    delete_large_objects(databases_[kTarget], oids[kExtra]);
    note("large objects: copied " + std::to_string(copies) + ", deleted " +
         std::to_string(oids[kExtra].size()));
    if (tally.kinds[kExtra] > 0 && !options_.delete_extra)
      leave(counted(tally.kinds[kExtra], "extra large object") + "; --delete removes them");
  }

  void list_schema(const Inventory& inventory) {
    const Outcome schema = compare_schema(databases_, inventory, options_);
    for (const Finding& finding : schema.findings) leave(finding.line());
    for (const std::string& error : schema.errors) leave(error);
  }

  // Why the repair has left some of its rows or columns alone, if it has.
  std::optional<std::string> reason_to_leave(const TablePair& pair) const {
    if (pair.tables[kSource].kind == 'm') return "a materialized view";
    if (const auto part = withheld(pair); part && !options_.stops_after_rows)
      return "as the publication withholds " + *part;
    const auto is_repaired = [&](const std::string& oid) { return repaired_.contains(oid); };
    if (!options_.resync || std::ranges::all_of(pair.tables[kSource].leaves(), is_repaired))
      return std::nullopt;
    const auto& subscription = pair.replicated.awaiting_refresh[kTarget];
    return subscription
               ? "which subscription " + *subscription + " will copy only after REFRESH PUBLICATION"
               : "which is not subscribed from SOURCE";
  }

  void list_other_rows() {
    RepairOptions everything = options_;
    everything.resync = everything.lock_source = false;
    everything.published = options_.stops_after_rows;
    everything.checks_schema = true;
    Plan plan = make_plan(databases_, everything);
    for (const PlanError& error : plan.errors) leave(error.message);
    // Otherwise the schema's findings have named them.
    for (const std::string& name : plan.one_sided) {
      if (options_.stops_after_rows && plan.listed.contains(name))
        leave(name + ", which only one side has");
    }
    for (const TablePair& pair : plan_.pairs)
      repaired_.insert(pair.tables[kSource].members.begin(), pair.tables[kSource].members.end());
    std::erase_if(plan.pairs, [&](const TablePair& pair) { return !reason_to_leave(pair); });
    Drift drift(databases_, plan.pairs, everything);
    drift.release();
    for (const TableDrift& table : drift.tables()) {
      if (table.tally.total() + table.tally.unverified > 0)
        leave(table.pair.name() + ", " + *reason_to_leave(table.pair) + ": " + table.tally.text());
    }
  }

  const Databases& databases_;
  const Plan& plan_;
  const RepairedRows& rows_;
  const RepairOptions& options_;
  std::set<std::string> repaired_;  // the OIDs in SOURCE of the tables, and of their members
  bool is_complete_ = true;
};

}  // namespace

bool complete_repair(const Databases& databases, const Plan& plan, const RepairedRows& rows,
                     const RepairOptions& options) {
  return Completion(databases, plan, rows, options).run();
}

}  // namespace hellpk::cli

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
    if (options_.stops_after_rows) return true;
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
    std::array<std::vector<std::string>, 3> oids;  // by Kind
    Tally tally;
    compare_large_objects(databases_, [&](Kind kind, const std::string& oid) {
      oids[kind].push_back(oid);
      ++tally.kinds[kind];
    });
    if (tally.total() == 0) return;
    const std::string found = "large objects (" + tally.text() + "): ";
    if (!options_.delete_extra) oids[kExtra].clear();
    const int64_t copies = tally.kinds[kMissing] + tally.kinds[kChanged];
    if (const auto column = reference_outside(databases_, plan_.pairs))
      return leave(found + *column + " may refer to them, and is not repaired in all its rows");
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

  void list_other_rows() {
    RepairOptions everything = options_;
    everything.published = everything.resync = everything.lock_source = false;
    everything.checks_schema = true;
    Plan plan = make_plan(databases_, everything);
    for (const PlanError& error : plan.errors) leave(error.message);
    std::erase_if(plan.pairs, [](const TablePair& pair) {
      return pair.tables[kSource].kind != 'm' && !withheld(pair);
    });
    Drift drift(databases_, plan.pairs, everything);
    drift.release();
    for (const TableDrift& table : drift.tables()) {
      if (table.tally.total() + table.tally.unverified == 0) continue;
      const std::optional<std::string> part = withheld(table.pair);
      leave(table.pair.name() +
            (part ? ", as the publication withholds " + *part : ", a materialized view") + ": " +
            table.tally.text());
    }
  }

  const Databases& databases_;
  const Plan& plan_;
  const RepairedRows& rows_;
  const RepairOptions& options_;
  bool is_complete_ = true;
};

}  // namespace

bool complete_repair(const Databases& databases, const Plan& plan, const RepairedRows& rows,
                     const RepairOptions& options) {
  return Completion(databases, plan, rows, options).run();
}

}  // namespace hellpk::cli

// The copy is the plan that the planner would have made, had it pruned the partitions whose filters
// refuse the key. So scans, row locks, writes and rechecks after concurrent updates are all the
// server's own.

#include "pg/prefilter/lookup/expansion.h"

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/lookup/cursors.h"
#include "pg/prefilter/lookup/partition_scans.h"

extern "C" {
#include <miscadmin.h>
#include <nodes/makefuncs.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::prefilter {
namespace {

bool is_lookup(const Plan* plan) {
  return IsA(plan, CustomScan) &&
         reinterpret_cast<const CustomScan*>(plan)->methods == &kLookupMethods;
}

// Null for a node that keeps no list of children.
List** child_list_of(Plan* plan) {
  if (IsA(plan, Append)) return &castNode(Append, plan)->appendplans;
  if (IsA(plan, MergeAppend)) return &castNode(MergeAppend, plan)->mergeplans;
  return IsA(plan, CustomScan) ? &castNode(CustomScan, plan)->custom_plans : nullptr;
}

bool has_lookup(Plan* plan) {
  if (plan == nullptr) return false;
  check_stack_depth();
  if (is_lookup(plan) || has_lookup(plan->lefttree) || has_lookup(plan->righttree)) return true;
  if (IsA(plan, SubqueryScan)) return has_lookup(castNode(SubqueryScan, plan)->subplan);
  List** children = child_list_of(plan);
  for (Plan* child : Each<Plan*>(children == nullptr ? NIL : *children)) {
    if (has_lookup(child)) return true;
  }
  return false;
}

bool has_lookup(const PlannedStmt* statement) {
  bool partitioned = false;
  for (RangeTblEntry* entry : Each<RangeTblEntry*>(statement->rtable)) {
    if ((partitioned = entry->relkind == RELKIND_PARTITIONED_TABLE && entry->inh)) break;
  }
  if (!partitioned) return false;
  for (Plan* subplan : Each<Plan*>(statement->subplans)) {
    if (has_lookup(subplan)) return true;
  }
  return has_lookup(statement->planTree);
}

template <typename Type>
Plan* shallow_copy(const Plan* plan) {
  return reinterpret_cast<Plan*>(copy_of(reinterpret_cast<const Type*>(plan)));
}

// A node whose fields may be set. The usual ones share their children with the original.
Plan* writable_copy(const Plan* plan) {
  switch (nodeTag(plan)) {
    case T_Agg:
      return shallow_copy<Agg>(plan);
    case T_Hash:
      return shallow_copy<Hash>(plan);
    case T_HashJoin:
      return shallow_copy<HashJoin>(plan);
    case T_Limit:
      return shallow_copy<Limit>(plan);
    case T_LockRows:
      return shallow_copy<LockRows>(plan);
    case T_ModifyTable:
      return shallow_copy<ModifyTable>(plan);
    case T_NestLoop:
      return shallow_copy<NestLoop>(plan);
    case T_Result:
      return shallow_copy<Result>(plan);
    case T_Sort:
      return shallow_copy<Sort>(plan);
    default:
      return static_cast<Plan*>(copyObjectImpl(plan));
  }
}

// One node with the rows of all the scans.
Plan* combine(const CustomScan* lookup, List* scans) {
  if (list_length(scans) == 1) return static_cast<Plan*>(linitial(scans));
  Plan* plan = scans == NIL ? &makeNode(Result)->plan : &makeNode(Append)->plan;
  const NodeTag tag = nodeTag(plan);
  *plan = lookup->scan.plan;
  NodeSetTag(plan, tag);
  plan->initPlan = NIL;
  if (scans == NIL) {
    // The conditions stay, since compiling them checks the right to call their functions.
    castNode(Result, plan)->resconstantqual =
        reinterpret_cast<Node*>(list_make1(makeBoolConst(false, false)));
  } else {
    Append* append = castNode(Append, plan);
    plan->qual = NIL;
    append->apprelids = lookup->custom_relids;
    append->appendplans = scans;
    append->first_partial_plan = list_length(scans);
    prune_nothing(append);
  }
  return plan;
}

class Expansion {
 public:
  Expansion(QueryDesc* query, int flags, bool positioned)
      : query_(query),
        // WHERE CURRENT OF raises an error for any partition that the cursor does not scan.
        reason_not_to_probe_(positioned ? kCursorReason : why_bypassed()),
        shows_counts_(query->instrument_options != 0 && !positioned &&
                      (flags & EXEC_FLAG_BACKWARD) == 0) {
    if (query->snapshot == nullptr || query->snapshot->snapshot_type != SNAPSHOT_MVCC) {
      reason_not_to_probe_ = "the statement has no ordinary snapshot";
    }
  }

  void run() {
    PlannedStmt* statement = query_->plannedstmt = copy_of(query_->plannedstmt);
    statement->rtable = list_copy(statement->rtable);
    expand(statement->planTree);
    expand_each(statement->subplans);
    add_row_marks(statement->rowMarks);
  }

 private:
  void expand_each(List*& plans) {
    plans = list_copy(plans);
    ListCell* cell;
    foreach (cell, plans) {
      auto* plan = static_cast<Plan*>(lfirst(cell));
      expand(plan);
      lfirst(cell) = plan;
    }
  }

  void expand(Plan*& plan) {
    if (!has_lookup(plan)) return;
    if (is_lookup(plan)) {
      plan = replace(castNode(CustomScan, plan));
      return;
    }
    plan = writable_copy(plan);
    expand(plan->lefttree);
    expand(plan->righttree);
    if (List** children = child_list_of(plan)) expand_each(*children);
    if (IsA(plan, SubqueryScan)) expand(castNode(SubqueryScan, plan)->subplan);
    if (IsA(plan, LockRows)) add_row_marks(castNode(LockRows, plan)->rowMarks);
    if (IsA(plan, ModifyTable)) {
      add_row_marks(castNode(ModifyTable, plan)->rowMarks);
      write_to_partitions(castNode(ModifyTable, plan));
    }
  }

  Plan* replace(const CustomScan* lookup) {
    const PartitionScans found = scan_passing_partitions(query_, lookup, reason_not_to_probe_);
    translations_ = list_concat(translations_, found.translations);
    Plan* plan = combine(lookup, found.scans);
    if (shows_counts_) return with_counts(lookup, plan, found.counts);
    plan->initPlan = lookup->scan.plan.initPlan;
    return plan;
  }

  void add_row_marks(List*& marks) const {
    List* added = NIL;
    for (PlanRowMark* mark : Each<PlanRowMark*>(marks)) {
      for (Translation* to : Each<Translation*>(mark->isParent ? translations_ : NIL)) {
        if (to->parent_number != mark->rti) continue;
        PlanRowMark* own = copy_of(mark);
        own->rti = to->number;
        own->isParent = false;
        added = lappend(added, own);
      }
    }
    if (added != NIL) marks = list_concat_copy(marks, added);
  }

  // With no partition, the parent stays as the target, so that statement triggers fire.
  void write_to_partitions(ModifyTable* node) const {
    const ModifyTable planned = *node;
    const auto parent = static_cast<Index>(linitial_int(planned.resultRelations));
    const auto add = [](List*& lists, const List* parents, const auto& translate) {
      if (parents != NIL) lists = lappend(lists, translate(static_cast<List*>(linitial(parents))));
    };
    for (Translation* to : Each<Translation*>(translations_)) {
      if (to->parent_number != parent) continue;
      if (node->resultRelations == planned.resultRelations) {
        Assert(list_length(planned.resultRelations) == 1 && planned.operation != CMD_MERGE);
        node->rootRelation = parent;
        node->resultRelations = node->updateColnosLists = node->withCheckOptionLists = NIL;
        node->returningLists = node->fdwPrivLists = NIL;
      }
      const auto expressions = [&](List* parents) { return to->expressions(parents); };
      node->resultRelations = lappend_int(node->resultRelations, static_cast<int>(to->number));
      node->fdwPrivLists = lappend(node->fdwPrivLists, NIL);
      add(node->withCheckOptionLists, planned.withCheckOptionLists, expressions);
      add(node->returningLists, planned.returningLists, expressions);
      add(node->updateColnosLists, planned.updateColnosLists, [&](const List* parents) {
        List* columns = NIL;
        for (int at = 0; at < list_length(parents); ++at) {
          columns = lappend_int(columns, to->column(list_nth_int(parents, at)));
        }
        return columns;
      });
    }
  }

  QueryDesc* query_;
  const char* reason_not_to_probe_;
  bool shows_counts_;
  List* translations_ = NIL;
};

struct Original {
  QueryDesc* query;
  PlannedStmt* statement;
};

}  // namespace

// A SQL function starts its statements in memory that lasts for all its calls. So the copy moves
// into the executor's memory, and the query gets its own plan back before that is freed.
void start_with_lookups_expanded(QueryDesc* query, int flags, bool positioned,
                                 ExecutorStart_hook_type start) {
  PlannedStmt* statement = query->plannedstmt;
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || !has_lookup(statement)) return start(query, flags);
  MemoryContext memory =
      AllocSetContextCreate(CurrentMemoryContext, "prefilter lookup", ALLOCSET_DEFAULT_SIZES);
  in_context(memory, [&] { Expansion(query, flags, positioned).run(); });
  start(query, flags);
  MemoryContextSetParent(memory, query->estate->es_query_cxt);
  const auto restore = [](Datum argument) {
    const auto* original = reinterpret_cast<Original*>(argument);
    original->query->plannedstmt = original->statement;
  };
  const auto* original = in_context(memory, [&] { return make<Original>(query, statement); });
  RegisterExprContextCallback(CreateExprContext(query->estate), restore, PointerGetDatum(original));
}

}  // namespace hellpk::pg::prefilter

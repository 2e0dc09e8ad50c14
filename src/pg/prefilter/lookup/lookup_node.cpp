#include "pg/prefilter/lookup/lookup_node.h"

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/prefilter/lookup/parent_plan.h"

namespace hellpk::pg::prefilter {
namespace {

struct State {
  CustomScanState node;
  const LookupCounts* counts;  // null for a lookup that is only explained
  PlanState* scans;

  static State& of(void* node) { return *static_cast<State*>(node); }
};

// Only with_counts() makes these, and the plan that has one is never copied.
struct CountedLookup {
  CustomScan node;
  LookupCounts counts;
};

void begin(CustomScanState* node, EState* estate, int flags) {
  State& state = State::of(node);
  const auto* plan = castNode(CustomScan, node->ss.ps.plan);
  if (plan->custom_exprs != NIL) {
    if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return;
    elog(ERROR, "prefilter lookup was started without ExecutorStart_hook");
  }
  state.counts = &reinterpret_cast<const CountedLookup*>(plan)->counts;
  node->ss.ps.resultopsset = true;
  node->ss.ps.resultopsfixed = false;
  state.scans = ExecInitNode(static_cast<Plan*>(linitial(plan->custom_plans)), estate, flags);
  node->custom_ps = list_make1(state.scans);
}

void rescan(CustomScanState* node) {
  PlanState* scans = State::of(node).scans;
  if (node->ss.ps.chgParam != nullptr) UpdateChangedParamSet(scans, node->ss.ps.chgParam);
  if (scans->chgParam == nullptr) ExecReScan(scans);
}

void explain(CustomScanState* node, List*, ExplainState* explain) {
  const LookupCounts* counts = State::of(node).counts;
  if (counts == nullptr) return;
  ExplainPropertyInteger("Probes", nullptr, counts->probes, explain);
  ExplainPropertyInteger("Lookups Skipped", nullptr, counts->skipped, explain);
  if (counts->not_probed > 0 || explain->format != EXPLAIN_FORMAT_TEXT) {
    ExplainPropertyInteger("Lookups Not Probed", nullptr, counts->not_probed, explain);
  }
}

constexpr CustomExecMethods exec_methods() {
  CustomExecMethods methods{};
  methods.CustomName = kLookupName;
  methods.BeginCustomScan = begin;
  methods.ExecCustomScan = [](CustomScanState* node) {
    return ExecProcNode(State::of(node).scans);
  };
  methods.ReScanCustomScan = rescan;
  methods.EndCustomScan = [](CustomScanState* node) { ExecEndNode(State::of(node).scans); };
  methods.ExplainCustomScan = explain;
  return methods;
}

constexpr CustomExecMethods kExecMethods = exec_methods();

Node* create_state(CustomScan*) {
  auto* state = make<State>();
  NodeSetTag(&state->node, T_CustomScanState);
  state->node.methods = &kExecMethods;
  return reinterpret_cast<Node*>(&state->node);
}

}  // namespace

constinit const CustomScanMethods kLookupMethods{kLookupName, create_state};

Plan* with_counts(const CustomScan* lookup, Plan* scans, const LookupCounts& counts) {
  CustomScan* node = &make<CountedLookup>(*lookup, counts)->node;
  node->custom_exprs = node->scan.plan.qual = node->scan.plan.targetlist = NIL;
  node->custom_plans = list_make1(scans);
  // The scans compute the output. This node only names it.
  node->custom_scan_tlist = lookup->scan.plan.targetlist;
  for (TargetEntry* column : Each<TargetEntry*>(node->custom_scan_tlist)) {
    TargetEntry* reference = flatCopyTargetEntry(column);
    reference->expr = &makeVarFromTargetEntry(INDEX_VAR, column)->xpr;
    node->scan.plan.targetlist = lappend(node->scan.plan.targetlist, reference);
  }
  return &node->scan.plan;
}

}  // namespace hellpk::pg::prefilter

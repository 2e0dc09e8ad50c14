// Runs the gate.

#include "pg/prefilter/lookup/gate.h"

#include <array>

#include "core/filter/backoff.h"
#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/module.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/lookup/cursors.h"
#include "pg/prefilter/lookup/lookup_key.h"

extern "C" {
#include <access/genam.h>
#include <access/relation.h>
#include <access/xact.h>
#include <access/xlog.h>
#include <nodes/makefuncs.h>
}

namespace hellpk::pg::prefilter {
namespace {

struct Member {
  Reader* reader;  // null until opened, and if the filter cannot be trusted
  Oid index_oid;
  bool opened;
  int array_qual;
  Relation index;
  Relation scanned_index;  // null unless held open for a scan that has not started
  Plan* plan;
  PlanState* state;  // null until first needed
};

// Outlives the statement, so that a stream of single lookups can back off too.
filter::Backoff* remembered_backoff(Oid index) {
  static struct {
    Oid index;
    filter::Backoff backoff;
  } remembered[64];
  auto& slot = remembered[index % lengthof(remembered)];
  if (slot.index != index) slot = {index, {}};
  return &slot.backoff;
}

// A copy of an index scan's plan in which one `= ANY` takes its array from a parameter.
Plan* with_array_from(Plan* plan, int position, int param_id) {
  const auto substitute = [&](auto* scan) {
    auto* qual = copy_of(list_nth_node(ScalarArrayOpExpr, scan->indexqual, position));
    Param* param = makeNode(Param);
    param->paramkind = PARAM_EXEC;
    param->paramid = param_id;
    param->paramtype = exprType(static_cast<Node*>(lsecond(qual->args)));
    param->paramtypmod = param->location = -1;
    qual->args = list_make2(linitial(qual->args), param);
    scan->indexqual = list_copy(scan->indexqual);
    lfirst(list_nth_cell(scan->indexqual, position)) = qual;
    return &scan->scan.plan;
  };
  if (IsA(plan, IndexScan)) return substitute(copy_of(castNode(IndexScan, plan)));
  if (IsA(plan, IndexOnlyScan)) return substitute(copy_of(castNode(IndexOnlyScan, plan)));
  Plan* heap_scan = &copy_of(castNode(BitmapHeapScan, plan))->scan.plan;
  heap_scan->lefttree = substitute(copy_of(castNode(BitmapIndexScan, plan->lefttree)));
  return heap_scan;
}

bool is_table_scan(const Plan* plan) {
  return IsA(plan, IndexScan) || IsA(plan, IndexOnlyScan) || IsA(plan, BitmapHeapScan) ||
         IsA(plan, SeqScan);
}

// InvalidOid unless the plan reads exactly one index.
Oid index_scanned_by(Plan* plan) {
  if (IsA(plan, IndexScan)) return castNode(IndexScan, plan)->indexid;
  if (IsA(plan, IndexOnlyScan)) return castNode(IndexOnlyScan, plan)->indexid;
  if (IsA(plan, BitmapHeapScan) && IsA(plan->lefttree, BitmapIndexScan)) {
    return castNode(BitmapIndexScan, plan->lefttree)->indexid;
  }
  return InvalidOid;
}

bool anyone_may_execute(List* functions) {
  for (const Oid function : Each<Oid>(functions)) {
    if (!OidIsValid(function) || execute_permission(function, ACL_ID_PUBLIC) != ACLCHECK_OK) {
      return false;
    }
  }
  return true;
}

// Lives in zeroed memory.
class Gate {
 public:
  static Gate& of(void* node) { return *static_cast<Gate*>(node); }

  void begin(int flags);
  TupleTableSlot* next_row();
  void rescan();
  void end();
  void explain(ExplainState* explain) const;

  CustomScanState node;

 private:
  PlanState* self() { return &node.ss.ps; }
  EState* estate() const { return node.ss.ps.state; }
  std::span<Member> members() const { return {members_, static_cast<size_t>(member_count_)}; }

  void collect_members(const CustomScan* plan);
  void defer_scan(Member& member, bool hold_index);
  void init_scan(Member& member);
  void open_filter(Member& member);
  void begin_lookup();
  void evaluate_key();
  bool admits(Member& member);
  bool start_next_member();

  Member* members_;
  int member_count_;
  int flags_;
  int array_param_;
  LookupKey key_;
  PartitionPruneState* pruning_;  // null unless the members to run depend on parameters
  Bitmapset* unpruned_;
  bool unpruned_known_;
  // The parameters that change from one lookup to the next.
  Bitmapset* changing_;
  bool rescanned_;
  bool rested_;
  bool may_probe_;
  uint64_t horizon_;
  filter::Backoff own_backoff_;
  filter::Backoff* backoff_;

  bool in_lookup_;
  bool probing_;
  bool key_known_;
  int position_;
  PlanState* running_;
  bool unconfirmed_;  // the running scan was passed by its filter, and has found no row yet

  // The other counters are in the node's instrumentation, which the server sums over workers.
  int64 unfiltered_;
};

void Gate::begin(int flags) {
  const auto* plan = reinterpret_cast<CustomScan*>(self()->plan);
  Assert((flags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)) == 0);
  flags_ = flags;
  array_param_ = intVal(list_nth(plan->custom_private, kGateArrayParam));
  key_.init(self()->ps_ExprContext, self(), plan->custom_exprs,
            static_cast<List*>(list_nth(plan->custom_private, kGateKey)));
  // Members' slots are passed on as they are.
  self()->resultopsset = true;
  self()->resultopsfixed = false;

  // A recheck of an updated row looks past the snapshot.
  may_probe_ = why_bypassed() == nullptr && estate()->es_epq_active == nullptr &&
               estate()->es_snapshot != nullptr &&
               estate()->es_snapshot->snapshot_type == SNAPSHOT_MVCC;

  collect_members(plan);
  if (member_count_ > 0) report_unused(members_[0].index_oid, why_bypassed());
  const bool explaining = estate()->es_instrument != 0 || (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0;
  backoff_ =
      explaining || member_count_ != 1 ? &own_backoff_ : remembered_backoff(members_[0].index_oid);
  // The server checks the right to call a function as it compiles the call. Put off, that check
  // might never be made, or be made for another role.
  const bool may_defer =
      !explaining &&
      anyone_may_execute(static_cast<List*>(list_nth(plan->custom_private, kGateFunctions)));
  if (!may_defer) key_.compile();
  // The table's lock does not keep this connection from dropping an index, nor a standby from
  // replaying a concurrent drop.
  const bool hold_indexes = starts_in_cursor() || RecoveryInProgress();
  for (Member& member : members()) {
    if (may_defer && is_table_scan(member.plan)) {
      defer_scan(member, hold_indexes);
    } else {
      init_scan(member);
    }
  }
}

// Does the part of a scan's start that others could notice. An open table cannot be altered or
// truncated by this same connection, and an unpopulated materialized view raises its error.
void Gate::defer_scan(Member& member, bool hold_index) {
  const Index entry = reinterpret_cast<Scan*>(member.plan)->scanrelid;
  ExecOpenScanRelation(estate(), entry, flags_);
  if (!hold_index) return;
  if (const Oid index = index_scanned_by(member.plan); OidIsValid(index)) {
    member.scanned_index = index_open(index, exec_rt_fetch(entry, estate())->rellockmode);
  } else {
    init_scan(member);
  }
}

void Gate::collect_members(const CustomScan* plan) {
  const auto* indexes = static_cast<List*>(list_nth(plan->custom_private, kGateIndexes));
  const auto* array_quals = static_cast<List*>(list_nth(plan->custom_private, kGateArrayQuals));
  const int planned = list_length(indexes);
  List* plans = plan->custom_plans;
  Bitmapset* survivors = nullptr;
  if (planned > 1) {
    const Append* append = linitial_node(Append, plans);
    plans = append->appendplans;
    pruning_ = begin_pruning(self(), append, &survivors);
  }
  members_ = static_cast<Member*>(palloc0(planned * sizeof(Member)));
  for (int at = 0; at < planned; ++at) {
    if (pruning_ != nullptr && !bms_is_member(at, survivors)) continue;
    Member& member = members_[member_count_++];
    member.plan = static_cast<Plan*>(list_nth(plans, at));
    member.index_oid = list_nth_oid(indexes, at);
    member.array_qual = is_table_scan(member.plan) ? list_nth_int(array_quals, at) : -1;
  }
  if (pruning_ != nullptr && (!pruning_->do_exec_prune || member_count_ == 0)) pruning_ = nullptr;
}

void Gate::init_scan(Member& member) {
  MemoryContext outer = MemoryContextSwitchTo(estate()->es_query_cxt);
  Plan* plan = member.array_qual < 0
                   ? member.plan
                   : with_array_from(member.plan, member.array_qual, array_param_);
  member.state = ExecInitNode(plan, estate(), flags_);
  // EXPLAIN should show the condition as it was written.
  member.state->plan = member.plan;
  if (outerPlanState(member.state) != nullptr && plan != member.plan) {
    outerPlanState(member.state)->plan = outerPlan(member.plan);
  }
  node.custom_ps = lappend(node.custom_ps, member.state);
  MemoryContextSwitchTo(outer);
}

void Gate::open_filter(Member& member) {
  Assert(!IsolationIsSerializable() && estate()->es_epq_active == nullptr);
  member.opened = true;
  if (!OidIsValid(member.index_oid)) return;
  MemoryContext outer = MemoryContextSwitchTo(estate()->es_query_cxt);
  if (horizon_ == 0) horizon_ = horizon_of(estate()->es_snapshot);
  // It may have been dropped since the statement began, and the scan can do without it.
  member.index = try_relation_open(member.index_oid, AccessShareLock);
  if (member.index != nullptr) member.reader = Reader::open_for_lookups(member.index, horizon_);
  MemoryContextSwitchTo(outer);
}

void Gate::begin_lookup() {
  in_lookup_ = true;
  position_ = -1;
  probing_ = may_probe_ && backoff_->should_probe();
  if (may_probe_ && !probing_ && !rested_ && member_count_ > 0) {
    rested_ = true;
    report_unused(members_[0].index_oid, "nearly every key has been passing, so probes are paused");
  }
  key_known_ = false;
  if (pruning_ != nullptr && !unpruned_known_) {
    unpruned_ = matching_subplans(pruning_);
    unpruned_known_ = true;
  }
}

// The key may raise an error, and pruning resets its memory, so it waits until a scan needs it.
void Gate::evaluate_key() {
  key_.evaluate();
  key_known_ = true;
  if (probing_ && member_count_ > 1 && pruning_ == nullptr && key_.count() == 1) {
    for (const Member& member : members()) {
      if (member.reader != nullptr) member.reader->prefetch(key_.hashes()[0]);
    }
  }
}

bool Gate::admits(Member& member) {
  if (probing_ && !member.opened) open_filter(member);
  Reader* reader = probing_ ? member.reader : nullptr;
  if (!key_known_ && (reader != nullptr || member.array_qual >= 0)) evaluate_key();
  int probes = 0;
  int passed = 0;
  if (member.array_qual >= 0) {
    probes = key_.count();
    passed = key_.select_elements(reader, estate()->es_param_exec_vals[array_param_]);
  } else if (reader != nullptr) {
    for (const uint64_t hash : key_.hashes()) {
      ++probes;
      if ((passed = reader->may_contain(hash)) != 0) break;
    }
  }
  unconfirmed_ = reader != nullptr;
  if (reader == nullptr) {
    ++unfiltered_;
    return true;
  }
  // A scan that takes the whole array saves nothing unless every element is refused.
  const int skipped = member.array_qual < 0 && passed > 0 ? 0 : probes - passed;
  InstrCountTuples2(self(), probes);
  InstrCountFiltered1(self(), skipped);
  backoff_->record(probes, skipped);
  return passed > 0;
}

bool Gate::start_next_member() {
  while (position_ < member_count_) {
    position_ = pruning_ == nullptr ? position_ + 1 : bms_next_member(unpruned_, position_);
    if (position_ < 0) position_ = member_count_;
    if (position_ == member_count_ || !admits(members_[position_])) continue;

    Member& member = members_[position_];
    if (member.state == nullptr) {
      init_scan(member);
      // It shares its subplans with the other members, which may have run them for other values.
      if (rescanned_) UpdateChangedParamSet(member.state, member.plan->allParam);
    } else {
      if (changing_ != nullptr) UpdateChangedParamSet(member.state, changing_);
      if (member.state->chgParam == nullptr) ExecReScan(member.state);
    }
    running_ = member.state;
    return true;
  }
  return false;
}

TupleTableSlot* Gate::next_row() {
  if (!in_lookup_) begin_lookup();
  while (running_ != nullptr || start_next_member()) {
    TupleTableSlot* slot = ExecProcNode(running_);
    if (!TupIsNull(slot)) {
      unconfirmed_ = false;
      return slot;
    }
    InstrCountFiltered2(self(), unconfirmed_ ? 1 : 0);
    running_ = nullptr;
  }
  return nullptr;
}

// A member is told of changed parameters only when it next runs, as most never do. That is exact
// while the same parameters change each time; when others do, every member catches up.
void Gate::rescan() {
  const Bitmapset* changed = self()->chgParam;
  if (!bms_equal(changed, changing_)) {
    for (const Member& member : members()) {
      if (member.state != nullptr) UpdateChangedParamSet(member.state, changing_);
    }
    bms_free(changing_);
    changing_ = bms_copy(changed);
  }
  if (pruning_ != nullptr && bms_overlap(changed, pruning_->execparamids)) {
    bms_free(unpruned_);
    unpruned_ = nullptr;
    unpruned_known_ = false;
  }
  rescanned_ = true;
  in_lookup_ = false;
  running_ = nullptr;
}

void Gate::end() {
  for (const Member& member : members()) {
    if (member.state != nullptr) ExecEndNode(member.state);
    if (member.index != nullptr) index_close(member.index, NoLock);
    if (member.scanned_index != nullptr) index_close(member.scanned_index, NoLock);
  }
}

void Gate::explain(ExplainState* explain) const {
  const auto* plan = reinterpret_cast<CustomScan*>(node.ss.ps.plan);
  const int planned = list_length(static_cast<List*>(list_nth(plan->custom_private, kGateIndexes)));
  if (planned > member_count_) {
    ExplainPropertyInteger("Subplans Removed", nullptr, planned - member_count_, explain);
  }
  const Instrumentation* counts = node.ss.ps.instrument;
  if (!explain->analyze || counts == nullptr) return;
  ExplainPropertyFloat("Probes", nullptr, counts->ntuples2, 0, explain);
  ExplainPropertyFloat("Lookups Skipped", nullptr, counts->nfiltered1, 0, explain);
  ExplainPropertyFloat("False Positives", nullptr, counts->nfiltered2, 0, explain);
  if (unfiltered_ > 0 || explain->format != EXPLAIN_FORMAT_TEXT) {
    ExplainPropertyInteger("Lookups Not Probed", nullptr, unfiltered_, explain);
  }
}

constexpr CustomExecMethods exec_methods() {
  CustomExecMethods methods{};
  methods.CustomName = kGateName;
  methods.BeginCustomScan = [](CustomScanState* node, EState*, int flags) {
    Gate::of(node).begin(flags);
  };
  methods.ExecCustomScan = [](CustomScanState* node) { return Gate::of(node).next_row(); };
  methods.ReScanCustomScan = [](CustomScanState* node) { Gate::of(node).rescan(); };
  methods.EndCustomScan = [](CustomScanState* node) { Gate::of(node).end(); };
  methods.ExplainCustomScan = [](CustomScanState* node, List*, ExplainState* explain) {
    Gate::of(node).explain(explain);
  };
  return methods;
}

constexpr CustomExecMethods kExecMethods = exec_methods();

Node* create_gate(CustomScan*) {
  auto* gate = static_cast<Gate*>(palloc0(sizeof(Gate)));
  NodeSetTag(&gate->node, T_CustomScanState);
  gate->node.methods = &kExecMethods;
  return reinterpret_cast<Node*>(&gate->node);
}

}  // namespace

void register_gate() { RegisterCustomScanMethods(&kGateMethods); }

constinit const CustomScanMethods kGateMethods{kGateName, create_gate};

}  // namespace hellpk::pg::prefilter

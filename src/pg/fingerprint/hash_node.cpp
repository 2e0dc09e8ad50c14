#include "pg/fingerprint/hash_node.h"

#include "pg/encoding/row_encoder.h"
#include "pg/fingerprint/fingerprint_type.h"
#include "pg/module.h"

extern "C" {
#include <executor/executor.h>
}

namespace hellpk::pg {
namespace {

// A CPU stalls on reading a word that it has just written in pieces. So rows are hashed only once
// several have been encoded, but while they are still in its first cache.
constexpr size_t kBatchRows = 32;
constexpr size_t kBatchBytes = 4096;

struct HashNode {
  CustomScanState state;
  PlanState* child;
  RowEncoder* encoder;
  ByteBuffer* encoded;
  int columns_read;
  bool is_done;
  fingerprint::Fingerprint result;

  // The aggregate refuses a type only when it meets a row, so this waits for one too.
  void make_encoder() {
    const List* positions = castNode(CustomScan, state.ss.ps.plan)->custom_private;
    TupleDesc columns = ExecGetResultType(child);
    const auto fields = make_array<Field>(list_length(positions));
    for (size_t i = 0; i < fields.size(); ++i) {
      const int position = list_nth_int(positions, static_cast<int>(i));
      fields[i] = {position, "", make_codec(TupleDescAttr(columns, position)->atttypid, nullptr)};
      columns_read = std::max(columns_read, position + 1);
    }
    encoder = make<RowEncoder>(fields);
  }

  // Returns false once the rows have ended.
  bool add_batch() {
    ExprContext* scratch = state.ss.ps.ps_ExprContext;
    size_t ends[kBatchRows];
    size_t count = 0;
    bool has_more = true;
    encoded->clear();
    while (count < kBatchRows && encoded->size() < kBatchBytes) {
      TupleTableSlot* row = ExecProcNode(child);
      has_more = !TupIsNull(row);
      if (!has_more) break;
      if (unlikely(encoder == nullptr)) {
        in_context(state.ss.ps.state->es_query_cxt, [&] { make_encoder(); });
      }
      slot_getsomeattrs(row, columns_read);
      in_context(scratch->ecxt_per_tuple_memory,
                 [&] { encoder->encode(row->tts_values, row->tts_isnull, *encoded); });
      ends[count++] = encoded->size();
    }
    result.add_rows(encoded->bytes(), {ends, count});
    ResetExprContext(scratch);
    return has_more;
  }
};

HashNode& node_of(CustomScanState* state) { return *reinterpret_cast<HashNode*>(state); }

void begin(CustomScanState* state, EState* executor, int flags) {
  HashNode& node = node_of(state);
  const auto* plan = castNode(CustomScan, state->ss.ps.plan);
  node.child = ExecInitNode(static_cast<Plan*>(linitial(plan->custom_plans)), executor,
                            flags & ~EXEC_FLAG_REWIND);
  state->custom_ps = list_make1(node.child);
  node.encoded = make<ByteBuffer>();
}

TupleTableSlot* execute(CustomScanState* state) {
  HashNode& node = node_of(state);
  TupleTableSlot* slot = ExecClearTuple(state->ss.ps.ps_ResultTupleSlot);
  if (node.is_done) return slot;
  node.result = {};
  while (!node.is_done) node.is_done = !node.add_batch();
  Assert(slot->tts_tupleDescriptor->natts == 1);
  slot->tts_values[0] = PointerGetDatum(&node.result);
  slot->tts_isnull[0] = false;
  return ExecStoreVirtualTuple(slot);
}

void rescan(CustomScanState* state) {
  HashNode& node = node_of(state);
  node.is_done = false;
  if (state->ss.ps.chgParam != nullptr) UpdateChangedParamSet(node.child, state->ss.ps.chgParam);
  // A child whose parameters have changed starts again by itself.
  if (node.child->chgParam == nullptr) ExecReScan(node.child);
}

const CustomExecMethods kExecMethods = [] {
  CustomExecMethods methods{};
  methods.CustomName = kHashNodeName;
  methods.BeginCustomScan = begin;
  methods.ExecCustomScan = execute;
  methods.ReScanCustomScan = rescan;
  methods.EndCustomScan = [](CustomScanState* state) { ExecEndNode(node_of(state).child); };
  return methods;
}();

Node* create_state(CustomScan*) {
  CustomScanState* state = &make<HashNode>()->state;
  NodeSetTag(state, T_CustomScanState);
  state->methods = &kExecMethods;
  return reinterpret_cast<Node*>(state);
}

}  // namespace

const CustomScanMethods kHashNodeMethods{kHashNodeName, create_state};

void register_hash_node() { RegisterCustomScanMethods(&kHashNodeMethods); }

}  // namespace hellpk::pg

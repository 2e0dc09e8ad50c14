// Runs a Key Ranges scan. It applies the array test itself, to just the elements that share a
// row's range: the server would search a parameter's whole array for every row.
#include <algorithm>
#include <span>

#include "pg/attach/compat.h"
#include "pg/attach/range_list.h"
#include "pg/common/module.h"

extern "C" {
#include <executor/executor.h>
#include <miscadmin.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
#include <utils/ruleutils.h>
}

namespace hellpk::pg {
namespace {

struct Element {
  key::Range range;
  Datum value;
};

struct RangeListScan {
  CustomScanState base;
  RangeList list;
  ExprState* array;
  ExprContext* array_context;  // holds the elements until the next rescan
  FmgrInfo equality;
  Relation index;
  IndexScanDesc cursor;
  ScanKeyData bounds[2];

  bool loaded;
  std::span<Element> elements;  // in the order of the scan
  std::span<Element> current;   // those that share the range being read

  bool descends() const {
    return list.backward != ((index->rd_indoption[0] & INDOPTION_DESC) != 0);
  }

  auto scan_order() const {
    return [down = descends()](const Element& a, const Element& b) {
      return down ? b.range.first < a.range.first : a.range.first < b.range.first;
    };
  }

  key::Range range_for(Datum value, Oid type) const {
    const Oid foreign_type = OidIsValid(list.link.foreign_type) ? type : InvalidOid;
    return range_of(list.link.kinship, relative_key(value, foreign_type));
  }

  std::span<Element> sharing_range_with(const Element& element) const {
    const auto [first, last] =
        std::equal_range(elements.begin(), elements.end(), element, scan_order());
    return {first, last};
  }

  void load_elements() {
    if (loaded) return;
    ResetExprContext(array_context);
    MemoryContext caller = MemoryContextSwitchTo(array_context->ecxt_per_tuple_memory);
    bool is_null = false;
    const Datum evaluated = ExecEvalExpr(array, array_context, &is_null);
    elements = {};
    if (!is_null) {
      ArrayType* values = DatumGetArrayTypeP(evaluated);
      const size_t most = ArrayGetNItems(ARR_NDIM(values), ARR_DIMS(values));
      auto* found = static_cast<Element*>(palloc_extended(most * sizeof(Element), MCXT_ALLOC_HUGE));
      size_t count = 0;
      Datum value = 0;
      for (ArrayIterator items = array_create_iterator(values, 0, nullptr);
           array_iterate(items, &value, &is_null);) {
        CHECK_FOR_INTERRUPTS();
        if (!is_null) found[count++] = {range_for(value, list.element_type), value};
      }
      elements = {found, count};
      std::sort(elements.begin(), elements.end(), scan_order());
    }
    MemoryContextSwitchTo(caller);
    current = elements.first(0);
    loaded = true;
  }

  bool start_next_range() {
    const size_t done = current.data() + current.size() - elements.data();
    if (done == elements.size()) {
      current = elements.last(0);
      return false;
    }
    current = sharing_range_with(elements[done]);
    if (cursor == nullptr) {
      cursor =
          begin_index_scan(base.ss.ss_currentRelation, index, base.ss.ps.state->es_snapshot, 2);
    }
    bounds[0].sk_argument = PointerGetDatum(&current[0].range.first);
    bounds[1].sk_argument = PointerGetDatum(&current[0].range.last);
    index_rescan(cursor, bounds, 2, nullptr, 0);
    return true;
  }

  // With no `candidates`, the row's own column says which elements could match.
  bool passes_test(TupleTableSlot* row, std::span<Element> candidates) {
    bool is_null = false;
    const Datum value = slot_getattr(row, list.link.column, &is_null);
    if (is_null) return false;
    ExprContext* per_row = base.ss.ps.ps_ExprContext;
    ResetExprContext(per_row);
    MemoryContext caller = MemoryContextSwitchTo(per_row->ecxt_per_tuple_memory);
    if (candidates.empty())
      candidates = sharing_range_with({range_for(value, list.link.foreign_type), 0});
    const bool passes =
        std::any_of(candidates.begin(), candidates.end(), [&](const Element& element) {
          return DatumGetBool(FunctionCall2Coll(&equality, list.collation, value, element.value));
        });
    MemoryContextSwitchTo(caller);
    return passes;
  }
};

RangeListScan& scan_of(void* node) { return *static_cast<RangeListScan*>(node); }

TupleTableSlot* next_row(ScanState* node) {
  RangeListScan& scan = scan_of(node);
  TupleTableSlot* row = node->ss_ScanTupleSlot;
  const ScanDirection direction = scan.list.backward ? BackwardScanDirection : ForwardScanDirection;
  scan.load_elements();
  do {
    while (!scan.current.empty() && index_getnext_slot(scan.cursor, direction, row)) {
      CHECK_FOR_INTERRUPTS();
      if (scan.passes_test(row, scan.current)) return row;
    }
    CHECK_FOR_INTERRUPTS();
  } while (scan.start_next_range());
  return ExecClearTuple(row);
}

// For a row that was updated while this statement waited for it.
bool recheck_row(ScanState* node, TupleTableSlot* row) {
  scan_of(node).load_elements();
  return scan_of(node).passes_test(row, {});
}

void begin(CustomScanState* node, EState* estate, int) {
  RangeListScan& scan = scan_of(node);
  const auto* plan = reinterpret_cast<CustomScan*>(node->ss.ps.plan);
  Relation table = node->ss.ss_currentRelation;
  scan.list = range_list_in(plan->custom_private);

  // The server has compiled the expressions for a virtual slot, which has no system columns.
  node->ss.ps.subPlan = NIL;
  ExecInitScanTupleSlot(estate, &node->ss, RelationGetDescr(table), table_slot_callbacks(table));
  ExecAssignScanProjectionInfo(&node->ss);
  node->ss.ps.qual = ExecInitQual(plan->scan.plan.qual, &node->ss.ps);

  scan.array = ExecInitExpr(static_cast<Expr*>(linitial(plan->custom_exprs)), &node->ss.ps);
  scan.array_context = CreateExprContext(estate);
  fmgr_info(get_opcode(scan.list.equality), &scan.equality);
  scan.index =
      index_open(scan.list.index, exec_rt_fetch(plan->scan.scanrelid, estate)->rellockmode);
  const KeyCatalog& catalog = scan.list.catalog;
  ScanKeyInit(&scan.bounds[0], 1, BTGreaterEqualStrategyNumber, get_opcode(catalog.at_least), 0);
  ScanKeyInit(&scan.bounds[1], 1, BTLessEqualStrategyNumber, get_opcode(catalog.at_most), 0);
  for (ScanKeyData& bound : scan.bounds) bound.sk_subtype = catalog.type;
}

void explain(CustomScanState* node, List* ancestors, ExplainState* output) {
  const RangeListScan& scan = scan_of(node);
  Plan* plan = node->ss.ps.plan;
  auto* test = static_cast<Node*>(lsecond(reinterpret_cast<CustomScan*>(plan)->custom_exprs));
  List* context = set_deparse_context_plan(output->deparse_cxt, plan, ancestors);
  ExplainPropertyText("Index Name", RelationGetRelationName(scan.index), output);
  if (scan.list.backward) ExplainPropertyText("Scan Direction", "Backward", output);
  ExplainPropertyText("Range Cond", deparse_expression(test, context, output->verbose, false),
                      output);
}

const CustomExecMethods kExecMethods = [] {
  CustomExecMethods methods{};
  methods.CustomName = "Key Ranges";
  methods.BeginCustomScan = begin;
  methods.ExecCustomScan = [](CustomScanState* node) {
    return ExecScan(&node->ss, next_row, recheck_row);
  };
  methods.ReScanCustomScan = [](CustomScanState* node) {
    scan_of(node).loaded = false;
    ExecScanReScan(&node->ss);
  };
  methods.EndCustomScan = [](CustomScanState* node) {
    if (scan_of(node).cursor != nullptr) index_endscan(scan_of(node).cursor);
    index_close(scan_of(node).index, NoLock);
  };
  methods.ExplainCustomScan = explain;
  return methods;
}();

Node* create_state(CustomScan*) {
  auto* node = static_cast<CustomScanState*>(palloc0(sizeof(RangeListScan)));
  NodeSetTag(node, T_CustomScanState);
  node->methods = &kExecMethods;
  return reinterpret_cast<Node*>(node);
}

const OnLoad on_load{[] { RegisterCustomScanMethods(&kRangeListScanMethods); }};

}  // namespace

const CustomScanMethods kRangeListScanMethods{"Key Ranges", create_state};

}  // namespace hellpk::pg

// Runs a Key Ranges scan. It applies the array test itself, to just the elements that share a
// row's range: the server would search a parameter's whole array for every row.
#include <algorithm>
#include <span>
#include <utility>

#include "pg/attach/range_list.h"
#include "pg/base/compat.h"
#include "pg/base/registry.h"
#include "pg/module.h"

extern "C" {
#include <access/relscan.h>
#include <executor/executor.h>
#include <miscadmin.h>
#include <nodes/makefuncs.h>
#include <utils/array.h>
#include <utils/datum.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
#include <utils/ruleutils.h>
}

namespace hellpk::pg {
namespace {

constexpr int kBounds = 2;

struct Element {
  uint64 start;  // the upper half of its range's first key
  Datum value;
};

// The scans of a table's partitions all get the same array, so they hash, sort and hold it once.
struct SharedElements {
  const EState* query;
  Format format;
  Kinship kinship;
  bool foreign;
  bool descending;
  ArrayType* array;
  std::span<Element> elements;
  MemoryContext memory;  // holds all of this
  int users;
};

struct RangeListScan {
  CustomScanState base;
  RangeList list;
  ExprState* value;
  List* limits;                // the ExprStates of the values that the query compares the key with
  ExprContext* value_context;  // holds all these values until the next rescan
  FmgrInfo equality;
  Relation index;
  IndexScanDesc cursor;
  std::span<ScanKeyData> keys;  // a range's two bounds, then the limits

  bool loaded;
  SharedElements* shared;       // null if the elements are this scan's own
  std::span<Element> elements;  // in the order of the scan
  std::span<Element> current;   // those that share the range being read; all of them in a sweep
  key::Range bounds;            // of `current`
  uint64 varying_bits;          // of a key's upper half, within one range
  bool sweeps;  // reads the index once through, instead of descending for each range

  bool descends() const {
    return list.backward != ((index->rd_indoption[0] & INDOPTION_DESC) != 0);
  }

  auto scan_order() const {
    return [down = descends()](const Element& a, const Element& b) {
      return down ? b.start < a.start : a.start < b.start;
    };
  }

  uint64 start_for(Datum value, Oid type) const {
    return list.link.range_for(value, type).first.high();
  }

  std::span<Element> sharing_range_with(const Element& element) const {
    const auto [first, last] =
        std::equal_range(elements.begin(), elements.end(), element, scan_order());
    return {first, last};
  }

  // False if a limit is NULL, which no row passes.
  bool evaluate_limits() {
    for (int i = 0; i < list_length(limits); ++i) {
      bool is_null = false;
      keys[kBounds + i].sk_argument =
          ExecEvalExpr(list_nth_node(ExprState, limits, i), value_context, &is_null);
      if (is_null) return false;
    }
    return true;
  }

  std::span<Element> sorted_elements(ArrayType* array, size_t most) const {
    auto* found = static_cast<Element*>(palloc_extended(most * sizeof(Element), MCXT_ALLOC_HUGE));
    size_t count = 0;
    Datum datum = 0;
    bool is_null = false;
    for (ArrayIterator items = array_create_iterator(array, 0, nullptr);
         array_iterate(items, &datum, &is_null);) {
      CHECK_FOR_INTERRUPTS();
      if (!is_null) found[count++] = {start_for(datum, list.element_type), datum};
    }
    std::sort(found, found + count, scan_order());
    return {found, count};
  }

  SharedElements* share_elements(ArrayType* array, size_t most) const {
    const EState* query = base.ss.ps.state;
    const bool foreign = OidIsValid(list.link.foreign_type);
    SharedElements* found = Registry<SharedElements>::find([&](const SharedElements& other) {
      return other.query == query && other.format == list.link.format &&
             other.kinship == list.link.kinship && other.foreign == foreign &&
             other.descending == descends() &&
             datumIsEqual(PointerGetDatum(other.array), PointerGetDatum(array), false, -1);
    });
    if (found == nullptr) {
      MemoryContext memory =
          AllocSetContextCreate(query->es_query_cxt, "hellpk key ranges", ALLOCSET_SMALL_SIZES);
      found = in_context(memory, [&] {
        ArrayType* copy = DatumGetArrayTypePCopy(PointerGetDatum(array));
        return Registry<SharedElements>::add({query, list.link.format, list.link.kinship, foreign,
                                              descends(), copy, sorted_elements(copy, most), memory,
                                              0});
      });
    }
    ++found->users;
    return found;
  }

  std::span<Element> evaluate_elements() {
    constexpr size_t kLeastWorthSharing = 100;
    bool is_null = false;
    const Datum datum = ExecEvalExpr(value, value_context, &is_null);
    if (is_null) return {};
    if (!list.is_array) return {make<Element>(start_for(datum, list.element_type), datum), 1};
    ArrayType* array = DatumGetArrayTypeP(datum);
    const size_t most = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    if (most < kLeastWorthSharing) return sorted_elements(array, most);
    shared = share_elements(array, most);
    // It was unpacked for this scan alone.
    if (PointerGetDatum(array) != datum) pfree(array);
    return shared->elements;
  }

  void load_elements() {
    if (loaded) return;
    // Given up last, since a rescan often brings the same array.
    SharedElements* previous = std::exchange(shared, nullptr);
    ResetExprContext(value_context);
    MemoryContext caller = MemoryContextSwitchTo(value_context->ecxt_per_tuple_memory);
    elements = evaluate_limits() ? evaluate_elements() : std::span<Element>{};
    MemoryContextSwitchTo(caller);
    if (previous != nullptr && --previous->users == 0) MemoryContextDelete(previous->memory);
    current = elements.first(0);
    // Descending this many times costs as much as reading the entries of one leaf.
    constexpr size_t kDescentsPerLeaf = 50;
    sweeps =
        shared != nullptr && elements.size() > kDescentsPerLeaf * RelationGetNumberOfBlocks(index);
    loaded = true;
  }

  void close_cursor() {
    if (cursor != nullptr) index_endscan(std::exchange(cursor, nullptr));
  }

  // Past either end `current` is empty and lies at that end, so that a cursor can turn round.
  bool start_next_range(bool onwards) {
    Assert(loaded);
    const size_t first = current.data() - elements.data();
    const size_t end = first + current.size();
    if (onwards ? end == elements.size() : first == 0) {
      current = onwards ? elements.last(0) : elements.first(0);
      // Its memory can serve the next partition, and opening another is little beside a long list.
      if (shared != nullptr) close_cursor();
      return false;
    }
    current = sweeps ? elements : sharing_range_with(elements[onwards ? end : first - 1]);
    if (cursor == nullptr) {
      cursor = begin_index_scan(base.ss.ss_currentRelation, index, base.ss.ps.state->es_snapshot,
                                keys.size());
    }
    cursor->xs_want_itup = sweeps;
    const auto [least, greatest] = std::minmax(current.front().start, current.back().start);
    bounds = {Key::from_halves(least, 0), Key::from_halves(greatest | varying_bits, UINT64_MAX)};
    keys[0].sk_argument = PointerGetDatum(&bounds.first);
    keys[1].sk_argument = PointerGetDatum(&bounds.last);
    index_rescan(cursor, keys.data(), keys.size(), nullptr, 0);
    return true;
  }

  // The elements whose range holds the cursor's index entry.
  std::span<Element> candidates_at_cursor() const {
    if (!sweeps) return current;
    bool is_null = false;
    const Datum key = index_getattr(cursor->xs_itup, 1, cursor->xs_itupdesc, &is_null);
    Assert(!is_null);
    return sharing_range_with({key_of(key).high() & ~varying_bits, 0});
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
      candidates = sharing_range_with({start_for(value, list.link.foreign_type), 0});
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
  const bool onwards = !ScanDirectionIsBackward(node->ps.state->es_direction);
  const ScanDirection direction =
      scan.list.backward == onwards ? BackwardScanDirection : ForwardScanDirection;
  scan.load_elements();
  do {
    while (!scan.current.empty() && index_getnext_tid(scan.cursor, direction) != nullptr) {
      CHECK_FOR_INTERRUPTS();
      const std::span<Element> candidates = scan.candidates_at_cursor();
      // A query's snapshot sees at most one version of an entry's row.
      if (!candidates.empty() && index_fetch_heap(scan.cursor, row) &&
          scan.passes_test(row, candidates)) {
        return row;
      }
    }
    CHECK_FOR_INTERRUPTS();
  } while (scan.start_next_range(onwards));
  return ExecClearTuple(row);
}

// For a row that was updated while this statement waited for it.
bool recheck_row(ScanState* node, TupleTableSlot* row) {
  RangeListScan& scan = scan_of(node);
  scan.load_elements();
  bool is_null = false;
  const Datum key = slot_getattr(row, scan.list.link.key, &is_null);
  const auto limits = scan.keys.subspan(kBounds);
  return scan.passes_test(row, {}) &&
         std::all_of(limits.begin(), limits.end(), [&](ScanKeyData& limit) {
           return DatumGetBool(FunctionCall2(&limit.sk_func, key, limit.sk_argument));
         });
}

void set_up_key(ScanKeyData& key, Oid comparison, Oid family) {
  int strategy = 0;
  Oid left = InvalidOid;
  Oid right = InvalidOid;
  get_op_opfamily_properties(comparison, family, false, &strategy, &left, &right);
  ScanKeyEntryInitialize(&key, 0, 1, strategy, right, InvalidOid, get_opcode(comparison), 0);
}

void begin(CustomScanState* node, EState* estate, int flags) {
  RangeListScan& scan = scan_of(node);
  const auto* plan = reinterpret_cast<CustomScan*>(node->ss.ps.plan);
  Relation table = node->ss.ss_currentRelation;
  scan.list = range_list_in(plan->custom_private);
  scan.varying_bits = varying_bits(scan.list.link.format, scan.list.link.kinship);

  // The server has compiled the expressions for a virtual slot, which has no system columns.
  node->ss.ps.subPlan = NIL;
  ExecInitScanTupleSlot(estate, &node->ss, RelationGetDescr(table), table_slot_callbacks(table));
  ExecAssignScanProjectionInfo(&node->ss);
  node->ss.ps.qual = ExecInitQual(plan->scan.plan.qual, &node->ss.ps);

  scan.value = ExecInitExpr(static_cast<Expr*>(linitial(plan->custom_exprs)), &node->ss.ps);
  scan.value_context = CreateExprContext(estate);
  fmgr_info(get_opcode(scan.list.equality), &scan.equality);
  // An index adviser has EXPLAIN show plans whose indexes do not exist.
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) {
    scan.index =
        index_open(scan.list.index, exec_rt_fetch(plan->scan.scanrelid, estate)->rellockmode);
  }
  const Link& link = scan.list.link;
  const size_t key_count = list_length(plan->custom_exprs);
  Assert(key_count >= kBounds);
  scan.keys = {static_cast<ScanKey>(palloc(key_count * sizeof(ScanKeyData))), key_count};
  set_up_key(scan.keys[0], link.at_least, link.btree_family);
  set_up_key(scan.keys[1], link.at_most, link.btree_family);
  for (size_t i = kBounds; i < key_count; ++i) {
    const OpExpr* comparison = list_nth_node(OpExpr, plan->custom_exprs, i);
    set_up_key(scan.keys[i], comparison->opno, link.btree_family);
    scan.limits = lappend(
        scan.limits, ExecInitExpr(static_cast<Expr*>(lsecond(comparison->args)), &node->ss.ps));
  }
}

const char* index_name(Oid index) {
  const char* name =
      explain_get_index_name_hook != nullptr ? explain_get_index_name_hook(index) : nullptr;
  if (name == nullptr) name = get_rel_name(index);
  if (name == nullptr) elog(ERROR, "cache lookup failed for index %u", index);
  return name;
}

void explain(CustomScanState* node, List* ancestors, ExplainState* output) {
  const RangeListScan& scan = scan_of(node);
  Plan* plan = node->ss.ps.plan;
  List* tests = list_copy_tail(reinterpret_cast<CustomScan*>(plan)->custom_exprs, 1);
  auto* test = reinterpret_cast<Node*>(make_ands_explicit(tests));
  List* context = set_deparse_context_plan(output->deparse_cxt, plan, ancestors);
  ExplainPropertyText("Index Name", index_name(scan.list.index), output);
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
    scan_of(node).close_cursor();
    if (scan_of(node).index != nullptr) index_close(scan_of(node).index, NoLock);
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

}  // namespace

void register_range_list_scan() { RegisterCustomScanMethods(&kRangeListScanMethods); }

const CustomScanMethods kRangeListScanMethods{"Key Ranges", create_state};

}  // namespace hellpk::pg

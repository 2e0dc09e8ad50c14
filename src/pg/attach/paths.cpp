// The planner hook: offers index scans of the key ranges that a query's tests imply.
#include <algorithm>
#include <cmath>

#include "pg/attach/alternatives.h"
#include "pg/attach/clauses.h"
#include "pg/attach/joins.h"
#include "pg/attach/proof.h"
#include "pg/attach/range_list.h"
#include "pg/attach/scatter.h"
#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/module.h"

extern "C" {
#include <access/table.h>
#include <catalog/pg_am.h>
#include <catalog/pg_type.h>
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
#include <utils/guc.h>
}

namespace hellpk::pg {
namespace {

bool enable_key_ranges = true;
set_rel_pathlist_hook_type next_hook = nullptr;

// For a few rows, finding out would cost more than a wrong guess does.
double scatter_for(const IndexOptInfo* index, double rows) {
  constexpr double kRowsWorthSampling = 200;
  return rows < kRowsWorthSampling ? 0 : scatter_of(index);
}

// A range is as selective as the test that implies it; a histogram of keys cannot tell that.
void estimate_ranges(PlannerInfo* root, IndexPath* path, double loops, Cost* startup, Cost* total,
                     Selectivity* selectivity, double* correlation, double* pages) {
  const IndexOptInfo* index = path->indexinfo;
  List* tests = NIL;
  for (IndexClause* clause : Each<IndexClause*>(path->indexclauses))
    tests = lappend(tests, clause->rinfo);
  *selectivity = clauselist_selectivity(root, tests, index->rel->relid, JOIN_INNER, nullptr);

  Expr* test = linitial_node(RestrictInfo, tests)->clause;
  double ranges = 1;
  if (IsA(test, ScalarArrayOpExpr)) {
    auto* array = static_cast<Node*>(lsecond(castNode(ScalarArrayOpExpr, test)->args));
    ranges = std::max(1.0, array_length_estimate(root, array));
  } else if (IsA(test, BoolExpr)) {
    ranges = list_length(castNode(BoolExpr, test)->args);
  }

  IndexPath bare = *path;
  bare.indexclauses = NIL;
  GenericCosts one_range{};
  one_range.numIndexTuples = std::max(1.0, *selectivity * index->rel->tuples / ranges);
  genericcostestimate(root, &bare, loops * ranges, &one_range);

  // As the B-tree charges for itself.
  constexpr double kOperatorsPerLevel = 50;
  *startup = cpu_operator_cost * (std::ceil(std::log2(std::max(1.0, index->tuples))) +
                                  kOperatorsPerLevel * (index->tree_height + 1));
  *total = ranges * (*startup + one_range.indexTotalCost);
  *pages = ranges * one_range.numIndexPages;
  // The server charges 1 - correlation^2 of what scattered rows would cost. A sample cannot
  // promise less than a tenth.
  constexpr double kLeastScatter = 0.0975;
  const double rows = *selectivity * index->rel->tuples * loops;
  *correlation = std::sqrt(1 - std::max(kLeastScatter, scatter_for(index, rows)));
}

// Adds the paths of one link through one index.
class RangePaths {
 public:
  RangePaths(PlannerInfo* root, IndexOptInfo* index, const Link& link)
      : root_(root), rel_(index->rel), index_(index), link_(link) {}

  void add_all() {
    add_for(rel_->baserestrictinfo);
    if (rel_->has_eclass_joins) {
      add_for(generate_implied_equalities_for_column(root_, rel_, is_link_column, this,
                                                     rel_->lateral_referencers));
    }
    add_for(movable_join_clauses(rel_));
  }

 private:
  static bool is_link_column(PlannerInfo*, RelOptInfo* rel, EquivalenceClass*,
                             EquivalenceMember* member, void* self) {
    return is_column(member->em_expr, rel, static_cast<RangePaths*>(self)->link_.column);
  }

  void add_for(List* clauses) {
    for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
      const auto test = as_relative_test(root_, clause, rel_, link_);
      if (test && plan_may_rely_on(root_, rel_, link_)) add_for(clause, *test);
    }
  }

  void add_for(RestrictInfo* clause, const RelativeTest& test) {
    Relids outer = nullptr;
    if (bms_membership(clause->clause_relids) != BMS_SINGLETON || rel_->lateral_relids != nullptr) {
      outer = bms_del_member(bms_union(clause->clause_relids, rel_->lateral_relids), rel_->relid);
    }

    // An index scan's filter would work a computed value out again for every row.
    const bool needs_own_scan =
        (test.is_array || !is_ready_made(test.value)) && scan_will_test(clause, outer);
    if (test.is_array && !needs_own_scan) return;
    List* bounds = needs_own_scan ? NIL : range_conditions(test, index_, link_);
    List* conditions = list_make1(as_lossy_clause(root_, clause, bounds));
    conditions = with_key_comparisons(conditions, rel_->baserestrictinfo, outer);
    if (outer != nullptr)
      conditions = with_key_comparisons(conditions, movable_join_clauses(rel_), outer);

    IndexOptInfo* index = copy_of(index_);
    index->amcostestimate = reinterpret_cast<decltype(index->amcostestimate)>(
        reinterpret_cast<void (*)()>(estimate_ranges));

    const double loops = loop_count(root_, outer);
    for (const ScanDirection direction : {ForwardScanDirection, BackwardScanDirection}) {
      List* order = useful_order(direction);
      if (order == NIL && direction == BackwardScanDirection) break;
      IndexPath* scan = create_index_path(root_, index, conditions, NIL, NIL, order, direction,
                                          false, outer, loops, false);
      add_path(rel_, needs_own_scan ? range_list_path(scan, link_) : &scan->path);
      if (!needs_own_scan && direction == ForwardScanDirection) add_bitmap_path(scan, loops);
    }
  }

  // A bitmap visits each page once, which pays only where the rows are scattered.
  void add_bitmap_path(IndexPath* scan, double loops) const {
    if (scatter_for(index_, scan->indexselectivity * rel_->tuples * loops) < 0.5) return;
    add_path(rel_, &create_bitmap_heap_path(root_, rel_, &scan->path, PATH_REQ_OUTER(&scan->path),
                                            loops, 0)
                        ->path);
  }

  // For `a = x AND b = x` the server gives the scan `a = b` and only one of the two tests.
  bool scan_will_test(RestrictInfo* clause, Relids outer) const {
    if (list_member_ptr(rel_->baserestrictinfo, clause)) return true;
    if (outer == nullptr) return false;
    for (RestrictInfo* given :
         Each<RestrictInfo*>(get_baserel_parampathinfo(root_, rel_, outer)->ppi_clauses)) {
      const bool alike =
          given == clause || (given->parent_ec != nullptr && given->parent_ec == clause->parent_ec);
      if (alike && as_relative_test(root_, given, rel_, link_)) return true;
    }
    return false;
  }

  List* with_key_comparisons(List* conditions, List* clauses, Relids outer) const {
    for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
      IndexClause* comparison = as_key_comparison(root_, clause, index_);
      if (comparison != nullptr &&
          bms_is_subset(clause->clause_relids, bms_union(outer, rel_->relids))) {
        conditions = lappend(conditions, comparison);
      }
    }
    return conditions;
  }

  List* useful_order(ScanDirection direction) const {
    if (!has_useful_pathkeys(root_, rel_)) return NIL;
    return truncate_useless_pathkeys(root_, rel_, build_index_pathkeys(root_, index_, direction));
  }

  PlannerInfo* root_;
  RelOptInfo* rel_;
  IndexOptInfo* index_;
  const Link& link_;
};

// Cheap, since every scan of every table comes through here.
bool may_index_keys(const IndexOptInfo* index) {
  return index->relam == BTREE_AM_OID &&
         (index->opfamily[0] >= FirstNormalObjectId || index->opcintype[0] == UUIDOID) &&
         index->indpred == NIL;
}

void add_range_paths(PlannerInfo* root, RelOptInfo* rel, Index table_index, RangeTblEntry* entry) {
  if (enable_key_ranges && entry->rtekind == RTE_RELATION && !entry->inh &&
      entry->tablesample == nullptr && !IS_DUMMY_REL(rel)) {
    for (IndexOptInfo* index : Each<IndexOptInfo*>(rel->indexlist)) {
      if (!may_index_keys(index)) continue;
      Relation table = table_open(entry->relid, NoLock);
      const Attachment attachment = attachment_of(table);
      table_close(table, NoLock);
      for (const Link& link : attachment.links()) {
        if (serves(index, link)) RangePaths(root, index, link).add_all();
      }
      if (attachment.link_count > 0) add_alternative_paths(root, index, attachment);
    }
  }
  if (next_hook != nullptr) next_hook(root, rel, table_index, entry);
}

}  // namespace

// Calling either has loaded the library, which is all that they are for: see 25_loader.sql.
HELLPK_FUNCTION(hellpk_loaded) { PG_RETURN_BOOL(true); }
HELLPK_FUNCTION(hellpk_loaded_support) { PG_RETURN_POINTER(nullptr); }

void install_range_paths() {
  DefineCustomBoolVariable("hellpk.enable_key_ranges",
                           "Lets the planner turn tests of a parent or family into key ranges.",
                           nullptr, &enable_key_ranges, true, PGC_USERSET, GUC_EXPLAIN, nullptr,
                           nullptr, nullptr);
  next_hook = set_rel_pathlist_hook;
  set_rel_pathlist_hook = add_range_paths;
}

}  // namespace hellpk::pg

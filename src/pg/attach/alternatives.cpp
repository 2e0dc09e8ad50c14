#include "pg/attach/alternatives.h"

#include "pg/attach/clauses.h"
#include "pg/attach/joins.h"
#include "pg/attach/proof.h"
#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/base/registry.h"

extern "C" {
#include <miscadmin.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
}

namespace hellpk::pg {
namespace {

// Each range becomes an index scan of its own, which holds about 30 kB. Any scan may have a few;
// those that need more share one budget, however many partitions and subqueries the query has.
constexpr int64 kFreeRanges = 4;
constexpr int64 kRangesPerQuery = 1000;

// Merely planning a range takes as long as scanning a hundred rows. It is tried only where the
// best path so far costs this many rows for each, so that little is lost if it is not chosen.
constexpr double kRowsPerRange = 1000;

struct Budget {
  const PlannerGlobal* query;
  int64 ranges;
};

bool is_worth_planning(const RelOptInfo* rel, int64 ranges) {
  if (!enable_seqscan) return true;
  for (Path* path : Each<Path*>(rel->pathlist)) {
    if (path->param_info == nullptr && path->total_cost < ranges * kRowsPerRange * cpu_tuple_cost)
      return false;
  }
  return true;
}

bool spend_budget(const PlannerInfo* root, const RelOptInfo* rel, int64 ranges) {
  if (ranges <= kFreeRanges) return true;
  Budget* budget =
      Registry<Budget>::find([&](const Budget& other) { return other.query == root->glob; });
  if (budget == nullptr) {
    // It must go when the query's address can be used again.
    budget = in_context(GetMemoryChunkContext(root->glob), [&] {
      return Registry<Budget>::add({root->glob, kRangesPerQuery});
    });
  }
  if (ranges > budget->ranges || !is_worth_planning(rel, ranges)) return false;
  budget->ranges -= ranges;
  return true;
}

// How many values elements_of() gives, without making them.
int count_elements(Expr* array) {
  if (IsA(array, ArrayExpr) && !castNode(ArrayExpr, array)->multidims)
    return list_length(castNode(ArrayExpr, array)->elements);
  if (!IsA(array, Const) || castNode(Const, array)->constisnull) return 0;
  const ArrayType* values = DatumGetArrayTypeP(castNode(Const, array)->constvalue);
  return ArrayGetNItems(ARR_NDIM(values), ARR_DIMS(values));
}

// The values of a list that is written out in the query; NIL for any other array.
List* elements_of(Expr* array, Oid type) {
  if (IsA(array, ArrayExpr) && !castNode(ArrayExpr, array)->multidims)
    return castNode(ArrayExpr, array)->elements;
  if (!IsA(array, Const) || castNode(Const, array)->constisnull) return NIL;
  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(type, &length, &by_value);
  List* values = NIL;
  Datum value = 0;
  bool is_null = false;
  for (ArrayIterator items = array_create_iterator(
           DatumGetArrayTypeP(castNode(Const, array)->constvalue), 0, nullptr);
       array_iterate(items, &value, &is_null);) {
    values = lappend(values, makeConst(type, -1, InvalidOid, length, value, is_null, by_value));
  }
  return values;
}

bool are_ready_made(List* values) {
  for (Expr* value : Each<Expr*>(values)) {
    const bool ready = IsA(value, ArrayExpr) ? are_ready_made(castNode(ArrayExpr, value)->elements)
                                             : is_ready_made(value);
    if (!ready) return false;
  }
  return true;
}

bool compares_ready_made_values(Expr* clause) {
  if (IsA(clause, OpExpr)) return are_ready_made(castNode(OpExpr, clause)->args);
  return IsA(clause, ScalarArrayOpExpr) &&
         are_ready_made(castNode(ScalarArrayOpExpr, clause)->args);
}

// Rewrites a condition of ANDs and ORs into one that it implies, with ranges in place of tests.
struct RangeRewriter {
  PlannerInfo* root;
  const IndexOptInfo* index;
  const Attachment& attachment;
  bool changed = false;

  // No fewer than rewrite() makes.
  int64 count_ranges(Expr* clause) const {
    check_stack_depth();
    int64 count = 0;
    if (is_andclause(clause) || is_orclause(clause)) {
      for (Expr* term : Each<Expr*>(castNode(BoolExpr, clause)->args)) count += count_ranges(term);
      return count;
    }
    for (const Link& link : attachment.links()) {
      if (const auto test = test_in(clause, link))
        count = std::max<int64>(count, test->is_array ? count_elements(test->value) : 1);
    }
    return count;
  }

  std::optional<RelativeTest> test_in(Expr* clause, const Link& link) const {
    if (!serves(index, link)) return std::nullopt;
    const auto test = as_relative_test(root, clause, index->rel, link);
    if (test && test->is_array && count_elements(test->value) > kRangesPerQuery)
      return std::nullopt;
    return test;
  }

  Expr* ranges_for(Expr* clause, const Link& link) {
    auto test = test_in(clause, link);
    if (!test || !plan_may_rely_on(root, index->rel, link)) return nullptr;
    List* values =
        test->is_array ? elements_of(test->value, test->value_type) : list_make1(test->value);
    List* ranges = NIL;
    for (Expr* value : Each<Expr*>(values)) {
      test->value = value;
      ranges = lappend(ranges, make_andclause(range_conditions(*test, index, link)));
    }
    if (ranges == NIL) return nullptr;
    changed = true;
    return list_length(ranges) == 1 ? static_cast<Expr*>(linitial(ranges)) : make_orclause(ranges);
  }

  // A guard is a term that does not look at the table, as in `kind = 'n' AND parent = ref::int`.
  bool has_guard(List* terms) const {
    for (Node* term : Each<Node*>(terms)) {
      if (!bms_is_member(index->rel->relid, pull_varnos(root, term))) return true;
    }
    return false;
  }

  // An index works out its bounds without asking any guard, so it gets none that could then fail.
  Expr* rewrite(Expr* clause, bool guarded) {
    check_stack_depth();
    if (is_andclause(clause) || is_orclause(clause)) {
      guarded = guarded || (is_andclause(clause) && has_guard(castNode(BoolExpr, clause)->args));
      List* arms = NIL;
      for (Expr* term : Each<Expr*>(castNode(BoolExpr, clause)->args))
        arms = lappend(arms, rewrite(term, guarded));
      return makeBoolExpr(castNode(BoolExpr, clause)->boolop, arms, -1);
    }
    if (guarded && !compares_ready_made_values(clause))
      return reinterpret_cast<Expr*>(makeBoolConst(true, false));
    for (const Link& link : attachment.links()) {
      if (Expr* ranges = ranges_for(clause, link)) return ranges;
    }
    return clause;
  }
};

// The server's own index matching, run on a stand-in for the relation that has only this clause.
List* index_paths_for(PlannerInfo* root, const RelOptInfo* rel, RestrictInfo* clause) {
  RelOptInfo* stand_in = copy_of(rel);
  const bool is_join = !bms_is_subset(clause->clause_relids, rel->relids);
  stand_in->baserestrictinfo = is_join ? NIL : list_make1(clause);
  stand_in->joininfo = is_join ? list_make1(clause) : NIL;
  stand_in->has_eclass_joins = stand_in->consider_parallel = false;
  stand_in->pathlist = stand_in->partial_pathlist = stand_in->ppilist = stand_in->indexlist = NIL;
  for (IndexOptInfo* original : Each<IndexOptInfo*>(rel->indexlist)) {
    IndexOptInfo* index = copy_of(original);
    index->rel = stand_in;
    index->indrestrictinfo = stand_in->baserestrictinfo;
    stand_in->indexlist = lappend(stand_in->indexlist, index);
  }
  create_index_paths(root, stand_in);
  return stand_in->pathlist;
}

void add_paths_for(PlannerInfo* root, const IndexOptInfo* index, const Attachment& attachment,
                   RestrictInfo* clause) {
  RelOptInfo* rel = index->rel;
  if (!is_orclause(clause->clause) || !restriction_is_securely_promotable(clause, rel)) return;
  for (const Link& link : attachment.links()) {
    // A plain list has a better scan of its own.
    if (as_relative_test(root, clause, rel, link)) return;
  }
  RangeRewriter rewriter{root, index, attachment};
  const int64 ranges = rewriter.count_ranges(clause->clause);
  if (ranges == 0 || !spend_budget(root, rel, ranges)) return;
  Expr* implied = rewriter.rewrite(clause->clause, false);
  if (!rewriter.changed) return;
  // Flattens nested ANDs and ORs, as the matching expects.
  implied = canonicalize_qual(implied, false);
  if (!is_orclause(implied)) return;

  for (Path* path :
       Each<Path*>(index_paths_for(root, rel, make_simple_restrictinfo(root, implied)))) {
    if (!IsA(path, BitmapHeapPath)) continue;
    // Made anew on the real relation, whose own clauses then become the filter.
    const BitmapHeapPath* found = castNode(BitmapHeapPath, path);
    if (IsA(found->bitmapqual, BitmapOrPath)) {
      // A histogram of keys says little about ranges this narrow.
      castNode(BitmapOrPath, found->bitmapqual)->bitmapselectivity = clause_selectivity(
          root, reinterpret_cast<Node*>(clause), rel->relid, JOIN_INNER, nullptr);
    }
    Relids outer = PATH_REQ_OUTER(&found->path);
    add_path(rel, &create_bitmap_heap_path(root, rel, found->bitmapqual, outer,
                                           loop_count(root, outer), 0)
                       ->path);
  }
}

}  // namespace

void add_alternative_paths(PlannerInfo* root, const IndexOptInfo* index,
                           const Attachment& attachment) {
  for (List* clauses : {index->rel->baserestrictinfo, movable_join_clauses(index->rel)}) {
    for (RestrictInfo* clause : Each<RestrictInfo*>(clauses))
      add_paths_for(root, index, attachment, clause);
  }
}

}  // namespace hellpk::pg

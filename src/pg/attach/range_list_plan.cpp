#include "pg/attach/range_list.h"
#include "pg/base/allocate.h"
#include "pg/base/list.h"

extern "C" {
#include <catalog/pg_type.h>
#include <nodes/makefuncs.h>
#include <optimizer/restrictinfo.h>
}

namespace hellpk::pg {
namespace {

List* private_data_for(const RangeList& list) {
  RangeList* bytes = copy_of(&list);
  return list_make1(
      makeConst(INTERNALOID, -1, InvalidOid, sizeof list, PointerGetDatum(bytes), false, false));
}

const IndexOptInfo* index_in(const RelOptInfo* rel, Oid id) {
  for (IndexOptInfo* index : Each<IndexOptInfo*>(rel->indexlist)) {
    if (index->indexoid == id) return index;
  }
  elog(ERROR, "key range scan lost its index");
}

// The test is found again among the scan's clauses, because a partitionwise join rewrites those
// after the path is made. Any test of this column would serve; the path's own is preferred.
Plan* make_plan(PlannerInfo* root, RelOptInfo* rel, CustomPath* path, List* targets, List* clauses,
                List*) {
  RangeList list = range_list_in(path->custom_private);
  RestrictInfo* chosen = nullptr;
  RelativeTest test{};
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    const auto found = as_relative_test(root, clause, rel, list.link);
    if (found && chosen != lsecond(path->custom_private)) {
      chosen = clause;
      test = *found;
    }
  }
  if (chosen == nullptr) elog(ERROR, "key range scan lost its test");
  list.is_array = test.is_array;
  list.element_type = test.value_type;
  list.equality = test.op;
  list.collation = test.collation;

  // Nothing rewrites a constant, which may be a long list.
  void* value = IsA(test.value, Const) ? test.value : copyObjectImpl(test.value);
  List* expressions = list_make2(value, chosen->clause);
  List* filters = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo*>(clauses)) {
    if (const IndexClause* comparison =
            as_key_comparison(root, clause, index_in(rel, list.index))) {
      expressions =
          lappend(expressions, linitial_node(RestrictInfo, comparison->indexquals)->clause);
    } else if (clause != chosen) {
      filters = lappend(filters, clause);
    }
  }

  CustomScan* scan = makeNode(CustomScan);
  scan->scan.scanrelid = rel->relid;
  scan->scan.plan.targetlist = targets;
  scan->scan.plan.qual = extract_actual_clauses(filters, false);
  scan->flags = path->flags;
  scan->custom_exprs = expressions;
  scan->custom_private = private_data_for(list);
  scan->methods = &kRangeListScanMethods;
  return &scan->scan.plan;
}

const CustomPathMethods kPathMethods{"Key Ranges", make_plan, nullptr};

}  // namespace

Path* range_list_path(const IndexPath* model, const Link& link) {
  RangeList list{};
  list.index = model->indexinfo->indexoid;
  list.backward = ScanDirectionIsBackward(model->indexscandir);
  list.link = link;

  CustomPath* path = makeNode(CustomPath);
  path->path = model->path;
  path->path.type = T_CustomPath;
  path->path.pathtype = T_CustomScan;
  path->flags = CUSTOMPATH_SUPPORT_PROJECTION | CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
  path->custom_private =
      lappend(private_data_for(list), linitial_node(IndexClause, model->indexclauses)->rinfo);
  path->methods = &kPathMethods;
  return &path->path;
}

}  // namespace hellpk::pg

// What a scan on the inner side of a join needs; the server keeps its versions to itself.
#pragma once

#include <algorithm>

#include "pg/base/list.h"

extern "C" {
#include <optimizer/restrictinfo.h>
}

namespace hellpk::pg {

inline List* movable_join_clauses(RelOptInfo* rel) {
  List* movable = NIL;
  for (RestrictInfo* clause : Each<RestrictInfo*>(rel->joininfo)) {
    if (join_clause_is_movable_to(clause, rel)) movable = lappend(movable, clause);
  }
  return movable;
}

// The scan runs at least as often as its smallest outer relation has rows.
inline double loop_count(const PlannerInfo* root, Relids outer) {
  double least = 0;
  for (int id = -1; (id = bms_next_member(outer, id)) >= 0;) {
    const RelOptInfo* rel = id < root->simple_rel_array_size ? root->simple_rel_array[id] : nullptr;
    if (rel != nullptr && rel->rows > 0 && (least == 0 || rel->rows < least)) least = rel->rows;
  }
  return std::max(least, 1.0);
}

}  // namespace hellpk::pg

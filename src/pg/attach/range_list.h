// Custom Scan (Key Ranges), for `column = ANY (array)` and for `column = computed value`. It works
// the value out once, and reads one range for each element, in key order.
#pragma once

#include "pg/attach/clauses.h"

extern "C" {
#include <nodes/extensible.h>
}

namespace hellpk::pg {

// What the planner tells the executor, as the bytes of a constant. The plan's expressions are the
// value; the test, for EXPLAIN; and then any comparisons that have the key on their left.
struct RangeList {
  bool is_array;
  Oid index;
  bool backward;
  Link link;
  Oid element_type;
  Oid equality;
  Oid collation;
};

// Plans are copied, and a constant's bytes need not stay aligned.
inline RangeList range_list_in(List* private_data) {
  RangeList list;
  memcpy(&list, DatumGetPointer(linitial_node(Const, private_data)->constvalue), sizeof list);
  return list;
}

// `model` gives the index, the direction and the cost, and its first index clause holds the test.
Path* range_list_path(const IndexPath* model, const Link& link);

extern const CustomScanMethods kRangeListScanMethods;

}  // namespace hellpk::pg

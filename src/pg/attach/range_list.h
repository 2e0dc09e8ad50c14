// Custom Scan (Key Ranges), for `column = ANY (array)`: a B-tree scan takes one range, and this
// takes one for each element, in key order.
#pragma once

#include "pg/attach/clauses.h"

extern "C" {
#include <nodes/extensible.h>
}

namespace hellpk::pg {

// What the planner tells the executor, as the bytes of a constant. The plan's expressions are the
// array and, for EXPLAIN, the test.
struct RangeList {
  Oid index;
  bool backward;
  Link link;
  KeyCatalog catalog;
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

// `model` gives the index, the direction and the cost, and its one index clause holds the test.
Path* range_list_path(const IndexPath* model, const Link& link, const KeyCatalog& catalog);

extern const CustomScanMethods kRangeListScanMethods;

}  // namespace hellpk::pg

// Finds the tests in a query that confine a table's keys.
#pragma once

#include <optional>

#include "pg/attach/attachment.h"

extern "C" {
#include <nodes/pathnodes.h>
}

namespace hellpk::pg {

// `column = value`, or `column = ANY (value)`, on a link's column.
struct RelativeTest {
  Expr* value;
  bool is_array;
  Oid value_type;  // of one element
  Oid op;          // with the column on its left
  Oid collation;
};

// Only tests whose value is fixed during one scan.
std::optional<RelativeTest> as_relative_test(PlannerInfo* root, Expr* clause, RelOptInfo* rel,
                                             const Link& link);

// Of those, only tests that may run ahead of row security.
std::optional<RelativeTest> as_relative_test(PlannerInfo* root, RestrictInfo* clause,
                                             RelOptInfo* rel, const Link& link);

// The two comparisons of the index's first column that a test of one value implies.
List* range_conditions(const RelativeTest& test, const IndexOptInfo* index, const Link& link);

// Lossy, so that the query's own test stays: a range may hold other parents' rows too.
IndexClause* as_lossy_clause(PlannerInfo* root, RestrictInfo* clause, List* conditions);

// The query's own comparison of the index's first column, or null if `clause` is none.
IndexClause* as_key_comparison(PlannerInfo* root, RestrictInfo* clause, const IndexOptInfo* index);

// Whether the index can be searched for the link's ranges.
inline bool serves(const IndexOptInfo* index, const Link& link) {
  return link.column != InvalidAttrNumber && index->indexkeys[0] == link.key &&
         index->opfamily[0] == link.btree_family;
}

// Whether the value is there to be read, so that using it costs nothing and cannot fail.
bool is_ready_made(const Expr* value);

bool is_column(const void* expression, const RelOptInfo* rel, AttrNumber column);

}  // namespace hellpk::pg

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

// Only tests that may run ahead of row security, and whose value is fixed during one scan.
std::optional<RelativeTest> as_relative_test(PlannerInfo* root, RestrictInfo* clause,
                                             RelOptInfo* rel, const Link& link,
                                             const KeyCatalog& catalog);

// The two index conditions that a test of one value implies.
IndexClause* implied_key_range(PlannerInfo* root, RestrictInfo* clause, const RelativeTest& test,
                               const IndexOptInfo* index, const Link& link,
                               const KeyCatalog& catalog);

// The query's own comparison of the index's first column, or null if `clause` is none.
IndexClause* as_key_comparison(PlannerInfo* root, RestrictInfo* clause, const IndexOptInfo* index);

bool is_column(const void* expression, const RelOptInfo* rel, AttrNumber column);

}  // namespace hellpk::pg

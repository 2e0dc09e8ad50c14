// How many heap pages hold each parent's rows, beside how many would after a rewrite in order.
#pragma once

#include "pg/base/callback.h"
#include "pg/placement/layout.h"

namespace hellpk::pg {

// Sums over all parents.
struct Locality {
  double rows;
  double parents;
  double pages;
  double ideal_pages;
};

// Of a table, with its partitions. It locks them, checks no privilege, and runs no query, so row
// security plays no part. A layout may name an index only if all of a parent's entries are
// adjacent.
Locality measure_locality(Oid table, Callback<Layout(Relation)> layout_of);

// The ordinary heap tables that hold a table's rows, locked. A table that only inherits is placed
// and repacked on its own, and so is not among them. Nor is one that cannot be read here.
List* heap_leaves_of(Oid table);

// After a rewrite; 0 if the table has no rows. It reads at most `pages` pages.
double rows_per_page(Relation table, size_t reserved_space, BlockNumber pages);

}  // namespace hellpk::pg

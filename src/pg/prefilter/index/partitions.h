// A partitioned prefilter seen as one index: its table's partitions, and the indexes of each.
#pragma once

#include "pg/prefilter/index/catalog.h"

extern "C" {
#include <nodes/params.h>
#include <nodes/pg_list.h>
#include <storage/lockdefs.h>
}

namespace hellpk::pg::prefilter {

struct GlobalIndex {
  Oid oid;
  Oid table;
  KeyColumns key;

  static GlobalIndex of(const IndexEntry& index) { return {index.oid, index.table, index.key()}; }
};

// What one leaf partition has for the key. Its indexes need not be attached to the parent's.
struct Partition {
  Oid oid;
  char kind;  // its relkind, or zero if it has been dropped
  bool permanent;
  KeyColumns key;
  Oid filter;            // InvalidOid if it has none
  Oid btree;             // the same
  bool unique;           // a B-tree keeps the key unique within the partition
  bool has_other_index;  // that is neither of these kinds

  // Cached, and takes no lock. So an index that it names may be invalid or gone.
  static Partition of(Oid leaf, const GlobalIndex& index);
};

// Opens the partition's B-tree, or returns null if it has none that this transaction may scan with
// any snapshot. REQUIRES: the partition is locked.
Relation open_btree(Oid leaf, const GlobalIndex& index, LOCKMODE lock, bool for_old_snapshots);

// Lists a partitioned table's leaves in the order of their bounds. It locks none of them.
struct LeafSearch {
  // Taken on each partitioned table on the way, and kept.
  LOCKMODE lock = AccessShareLock;
  // Whether to list a partition that DETACH CONCURRENTLY has begun to remove.
  bool with_detaching = false;

  // Leaves that can hold no row for these are left out. They call the table `table_number`.
  List* conditions = NIL;
  Index table_number = 0;
  // Once a statement starts, its parameters and stable functions can prune too.
  bool starting = false;
  ParamListInfo parameters = nullptr;

  List* leaves = NIL;
  List* inner_tables = NIL;
  // Whether a condition on a partition key has a value that only the running plan will know.
  bool could_prune_later = false;

  List* run(Oid table);

 private:
  void visit(Relation table, List* own_conditions);
  Bitmapset* surviving_partitions(Relation table, PartitionDesc partitions, List* own_conditions);
};

// Whether an expression has a subquery, or a parameter that another part of the plan sets.
bool depends_on_plan(Node* expression, void* = nullptr);

}  // namespace hellpk::pg::prefilter

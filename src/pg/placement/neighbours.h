// The rows whose entries lie next to a position in a B-tree.
//
// It reads leaves directly: one descent serves both directions, no heap page is visited and no
// predicate lock is taken. Entries may be dead, and a concurrent split may hide some.
#pragma once

#include "pg/base/callback.h"
#include "pg/placement/layout.h"

extern "C" {
#include <access/sdir.h>
#include <storage/block.h>
#include <storage/off.h>
}

namespace hellpk::pg {

// Holds no buffer lock or pin between calls, nor during a visit.
class Neighbours {
 public:
  // Entries that equal the position are in order of address. It lies after them all, or, given a
  // `page`, where a row on that page would.
  Neighbours(Relation table, Relation index, const ParentHash& parent_of, Values position,
             BlockNumber page = InvalidBlockNumber);

  // The page of a sibling right beside the position on its leaf, or InvalidBlockNumber.
  BlockNumber sibling_page() const { return sibling_page_; }

  // Rows that are adjacent in the index, and have one parent and one page.
  struct Run {
    uint64 parent;
    BlockNumber page;
    uint32 rows;
  };
  using Visit = Callback<bool(const Run&)>;

  // Visits the rows on one side, nearest first, until `visit` returns false or they end.
  void walk(ScanDirection direction, Visit visit) const;
  // The same, without the cost of telling parents apart.
  void walk_pages(ScanDirection direction, Visit visit) const;

 private:
  template <bool kParents>
  void walk_leaves(ScanDirection direction, Visit visit) const;

  Relation index_;
  const ParentHash& parent_of_;
  BlockNumber leaf_ = InvalidBlockNumber;
  OffsetNumber successor_ = InvalidOffsetNumber;
  BlockNumber sibling_page_ = InvalidBlockNumber;
};

}  // namespace hellpk::pg

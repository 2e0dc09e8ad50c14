// The heap pages of the entries that lie next to a position in a B-tree.
//
// It reads leaves directly: one descent serves both directions, no heap page is visited and no
// predicate lock is taken. Entries may be dead, and a concurrent split may hide some.
#pragma once

#include <array>
#include <span>

#include "pg/placement/position.h"

extern "C" {
#include <access/htup_details.h>
#include <storage/block.h>
#include <storage/off.h>
#include <utils/relcache.h>
}

namespace hellpk::pg {

class Neighbours {
 public:
  // Requires a valid B-tree on the table. Holds no buffer lock or pin between calls.
  Neighbours(Relation table, Oid index, const Position& position);

  // The page of an adjacent entry, a sibling's if there is one; InvalidBlockNumber if none.
  BlockNumber nearest() const { return nearest_; }

  // The distinct pages of up to `reach` entries on each side, nearest first.
  std::span<const BlockNumber> within(size_t reach);

 private:
  static constexpr size_t kMostReach = MaxHeapTuplesPerPage;

  Oid index_;
  BlockNumber leaf_ = InvalidBlockNumber;
  OffsetNumber successor_ = InvalidOffsetNumber;
  BlockNumber nearest_ = InvalidBlockNumber;
  std::array<BlockNumber, 2 * kMostReach> pages_;
};

}  // namespace hellpk::pg

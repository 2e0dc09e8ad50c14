#pragma once

#include <algorithm>
#include <cstdint>

#include "pg/base/server.h"

extern "C" {
#include <storage/bufmgr.h>
}

namespace hellpk::pg::prefilter {

// Evenly spaced blocks of a table: all of them, if it has no more than `limit`.
class BlockSample {
 public:
  BlockSample(Relation table, BlockNumber limit)
      : blocks_(RelationGetNumberOfBlocks(table)), size_(std::min(blocks_, limit)) {}

  BlockNumber size() const { return size_; }
  BlockNumber operator[](BlockNumber number) const {
    return (2 * uint64_t{number} + 1) * blocks_ / (2 * uint64_t{size_});
  }
  // How many of the table's blocks each sampled one stands for.
  double weight() const { return size_ == 0 ? 0 : static_cast<double>(blocks_) / size_; }

 private:
  BlockNumber blocks_;
  BlockNumber size_;
};

}  // namespace hellpk::pg::prefilter

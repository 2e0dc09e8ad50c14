// Chooses between a tree and the rows, by what each would cost. Either gives the same answer.
#pragma once

#include "pg/tree/tree.h"

namespace hellpk::pg::tree {

enum class Question { kFingerprint, kAggregate, kComparison };

enum class Source {
  kScan,
  kIndex,  // the tree's own cursor, which needs no planning; for fingerprints only
  kTree,
};

// For a tree that has just been opened. Judges it and reads its log only as far as the choice
// needs.
Source choose_source(Tree& tree, const KeyRange& range, Question question);

// Whether a refresh should merge the log, which this then has read, or else build the tree anew.
bool prefers_merging(Tree& tree, Need need);

}  // namespace hellpk::pg::tree

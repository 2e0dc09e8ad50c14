// Estimates how many rows of a partitioned table have one key, without planning its partitions.
#pragma once

#include "pg/prefilter/index/partitions.h"

namespace hellpk::pg::prefilter {

struct KeyFrequency {
  bool known;         // false if no partition has statistics
  double rows;        // of a typical key, in a partition that has it
  double most_rows;   // of the most common key, in one partition
  double partitions;  // that have a typical key
};

// Cached until any statistics change.
KeyFrequency estimate_key_frequency(const GlobalIndex& index, List* leaves);

}  // namespace hellpk::pg::prefilter

// Where a new row belongs in a B-tree, and which of the entries there are its siblings'.
#pragma once

#include <span>

#include "pg/base/server.h"

namespace hellpk::pg {

struct Position {
  // The row's values for the B-tree's leading columns, of the types that the index stores.
  std::span<const NullableDatum> values;
  // The same for all of a parent's rows. Two parents that share it are placed as one.
  uint64 parent;
  // Gives `parent` for the first column of any entry.
  uint64 (*parent_of)(Datum);
};

}  // namespace hellpk::pg

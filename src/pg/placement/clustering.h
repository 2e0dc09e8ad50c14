// What hellpk_cluster() left on a table. Its trigger is the record: see README.md.
#pragma once

#include <optional>

#include "pg/placement/layout.h"

namespace hellpk::pg {

// Nothing if the table has no such trigger. The layout has no parent if a column is gone.
// Cached, and the table must be locked.
std::optional<Layout> clustering_of(Relation table);

}  // namespace hellpk::pg

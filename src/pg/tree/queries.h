// One-off questions to a tree.
#pragma once

#include <optional>

#include "core/fingerprint/fingerprint.h"
#include "pg/table/primary_key.h"

namespace hellpk::pg::tree {

// Under the active snapshot, for a table that the caller has passed to read_table().
// Nothing if the table has no tree that is exact for the snapshot, or if a scan would be faster.
std::optional<fingerprint::Fingerprint> fingerprint_of_range(Oid table, const KeyRange& range);

[[noreturn]] void report_no_tree(Oid table);

}  // namespace hellpk::pg::tree

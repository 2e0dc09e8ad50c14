// Most tables are small and equal. This settles hundreds of them in one round trip.
#pragma once

#include <span>

#include "cli/compare/plan.h"

namespace hellpk::cli {

bool suits_batch(const TablePair& pair);

// For each table, its number of rows if it is equal. Nothing is no verdict: the table may differ,
// be locked, or have failed. Each is locked only while it is read. No lock may be held.
std::vector<std::optional<int64_t>> find_equal_tables(const Databases& databases,
                                                      std::span<const TablePair* const> pairs);

}  // namespace hellpk::cli

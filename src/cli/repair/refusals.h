// The repairs that cannot be made safely.
#pragma once

#include "cli/compare/rows.h"

namespace hellpk::cli {

[[noreturn]] void refuse(const TablePair& pair, const std::string& reason);

// Drops each table that is a part of another one, and throws if any two still share rows.
void remove_overlaps(std::vector<TablePair>& pairs);

// Throws unless TARGET's side of each pair is a table that can be locked, and whose writes counted.
void check_repairable(const Databases& databases, const std::vector<TablePair>& pairs);

// Throws unless the kinds of difference that `wanted` counts may be repaired. `connection` is to
// TARGET, with its search path pinned.
void check_changes(Connection& connection, const TablePair& pair, const Tally& wanted,
                   const RepairOptions& options);

// Throws unless the rows differ as the comparison found, and both lie within --where.
void check_row(const TablePair& pair, const Difference& difference, const Both<Row>& rows);

}  // namespace hellpk::cli

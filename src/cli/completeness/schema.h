// Compares which relations exist, and what each table is made of.
#pragma once

#include "cli/completeness/finding.h"
#include "cli/completeness/inventory.h"

namespace hellpk::cli {

// Sequences are left to compare_sequences(). `is_left_out` is asked of each column's name.
Outcome compare_schema(const Databases& databases, const Inventory& inventory,
                       const std::function<bool(const std::string&)>& is_left_out = {});

}  // namespace hellpk::cli

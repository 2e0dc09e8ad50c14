// Compares which relations exist, and what each table is made of.
#pragma once

#include "cli/compare/options.h"
#include "cli/completeness/finding.h"
#include "cli/completeness/inventory.h"

namespace hellpk::cli {

// Sequences are left to compare_sequences(). Of the options, only --exclude-columns counts here.
Outcome compare_schema(const Databases& databases, const Inventory& inventory,
                       const CompareOptions& options);

}  // namespace hellpk::cli

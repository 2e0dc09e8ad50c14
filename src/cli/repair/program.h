// The statement that makes the listed changes and proves that it made just those.
#pragma once

#include <string>
#include <vector>

#include "cli/repair/changes.h"

namespace hellpk::cli {

// A DO statement, for a transaction that has filled the lists and locked the tables.
std::string repair_program(Connection& target, const std::vector<TableChanges*>& tables,
                           bool disable_triggers);

// A DO statement that only raises an error.
std::string refusal(const std::string& message, const std::string& hint);

}  // namespace hellpk::cli

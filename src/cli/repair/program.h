// The statement that makes the listed changes and proves that it made just those.
#pragma once

#include "cli/repair/changes.h"

namespace hellpk::cli {

// A DO statement, for a transaction that has filled the lists. It relies on no other statement
// having succeeded, since psql can be told to go on after an error. If it is `only_for_reading`,
// it begins by raising one.
std::string repair_program(Connection& target, ChangedTables& tables, bool disable_triggers,
                           bool only_for_reading);

// A DO statement that raises just that error, for the top of a script.
std::string refusal_to_run();

}  // namespace hellpk::cli

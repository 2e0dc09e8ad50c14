// Compares large objects by their OIDs and contents.
#pragma once

#include "cli/compare/difference.h"
#include "cli/completeness/finding.h"

namespace hellpk::cli {

// There may be millions, so the differences go to `consume`, in the order of their OIDs, and not
// into the outcome. `consume` may not query the databases.
Outcome compare_large_objects(const Databases& databases,
                              const std::function<void(Kind, const std::string& oid)>& consume,
                              const Standby& standby = {});

}  // namespace hellpk::cli

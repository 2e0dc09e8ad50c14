// How EXPLAIN sees a lookup that was planned against the parent alone.
#pragma once

#include <cstdint>

#include "pg/base/server.h"

extern "C" {
#include <nodes/extensible.h>
}

namespace hellpk::pg::prefilter {

extern const CustomScanMethods kLookupMethods;

struct LookupCounts {
  int64_t probes;
  int64_t skipped;
  int64_t not_probed;
};

// A node in place of `lookup` that passes on the rows of `scans`, and shows the counts.
Plan* with_counts(const CustomScan* lookup, Plan* scans, const LookupCounts& counts);

}  // namespace hellpk::pg::prefilter

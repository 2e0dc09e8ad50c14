// Fingerprint Rows, a plan node that stands in for the Partial Aggregate of range_fingerprint().
//
// The server's Agg node evaluates arguments and calls a function for each row, which takes longer
// than hashing it. This node reads its child's rows in one loop and returns their fingerprint. The
// scan below it and the Finalize Aggregate above it are the server's, and so are all checks of
// privileges, row security and visibility.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <nodes/extensible.h>
}

namespace hellpk::pg {

inline constexpr const char* kHashNodeName = "Fingerprint Rows";

// The plan's only output is the partial call. Its one child gives the rows, and custom_private
// holds each argument's position in them, from 0.
extern const CustomScanMethods kHashNodeMethods;

}  // namespace hellpk::pg

// How far a table's rows lie from the rows with neighbouring keys.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <nodes/pathnodes.h>
}

namespace hellpk::pg {

// From 0, where a key range fills whole pages, to 1, where each of its rows is on another page.
// The column's correlation cannot tell: placement keeps each range together, but in no order.
double scatter_of(const IndexOptInfo* index);

}  // namespace hellpk::pg

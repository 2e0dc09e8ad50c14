// Whether a writer may hash a table's rows, and whether its hashes are the ones a reader would get.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <access/tupdesc.h>
}

namespace hellpk::pg::tree {

// A write must not fail or stall for the tree's sake. So this is zero if encoding a row could raise
// an error or run another extension's code. Otherwise it is a hash of all that the encoding depends
// on, which a table shares with its partitions. It raises no error for any type.
uint64 hashing_signature(Oid table, TupleDesc columns);

}  // namespace hellpk::pg::tree

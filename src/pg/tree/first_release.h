// Between the installation of this library and ALTER EXTENSION UPDATE, trees lie in the shared
// store of 0.1.0. This library does not use them, but sessions that loaded the old one still do.
#pragma once

#include <optional>

#include "pg/base/server.h"

namespace hellpk::pg::tree {

bool awaits_update();

// Tells those sessions that any row may have changed.
void outdate_first_release_tree(Oid table);

// What the tree's aggregates were last built with.
std::optional<uint64> first_release_aggregates_stamp(Oid table);

}  // namespace hellpk::pg::tree

// Writes the next version of a tree, keeping every subtree that is still true.
#pragma once

#include "pg/tree/successor.h"
#include "pg/tree/tree.h"

namespace hellpk::pg::tree {

// Replaces the nodes that changes touch, and describes the result in the successor's header.
// A root that is one leaf and needs its rows makes this a full build.
void rewrite_nodes(Tree& tree, Successor& successor);

// What a refresh of this tree needs.
Need need_of_refresh(const Tree& tree);

}  // namespace hellpk::pg::tree

// Writes the next version of a tree, keeping every subtree that is still true.
#pragma once

#include "pg/tree/tree.h"

namespace hellpk::pg::tree {

// Replaces the outdated nodes below the tree's root, and describes the result in `header`.
// A root that is one outdated leaf makes this a full build.
void rewrite_nodes(Tree& tree, Header& header);

}  // namespace hellpk::pg::tree

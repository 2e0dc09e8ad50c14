// What differs between server versions for fingerprints.
#pragma once

#include "pg/common/compat.h"

extern "C" {
#include <nodes/nodeFuncs.h>
}

namespace hellpk::pg {

inline bool walk_children(Node* node, bool (*walker)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return expression_tree_walker(node, walker, context);
#else
  return expression_tree_walker(
      node, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker)), context);
#endif
}

}  // namespace hellpk::pg

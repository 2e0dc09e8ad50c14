// Differences between server versions, each spelled as the newest version spells it.
#pragma once

#include "pg/common/server.h"

extern "C" {
#include <catalog/pg_class.h>
#include <utils/acl.h>
}

#if PG_VERSION_NUM < 160000
// Soft input errors arrived in 16; before that every error is raised.
#define ereturn(context, dummy_value, ...) \
  do {                                     \
    (void)(context);                       \
    ereport(ERROR, __VA_ARGS__);           \
  } while (0)
#endif

namespace hellpk::pg {

inline bool owns_relation(Oid relation, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, relation, role);
#else
  return pg_class_ownercheck(relation, role);
#endif
}

}  // namespace hellpk::pg

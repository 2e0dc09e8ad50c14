// Recognises the extension's own SQL objects, whichever schema it is in.
#pragma once

#include "pg/common/server.h"

extern "C" {
#include <catalog/dependency.h>
#include <catalog/pg_proc.h>
#include <commands/extension.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {

inline bool is_own_object(Oid catalog, Oid object) {
  const Oid extension = getExtensionOfObject(catalog, object);
  return OidIsValid(extension) && extension == get_extension_oid("hellpk", true);
}

inline bool is_range_fingerprint(Oid aggregate) {
  return strcmp(get_func_name(aggregate), "range_fingerprint") == 0 &&
         is_own_object(ProcedureRelationId, aggregate);
}

}  // namespace hellpk::pg

// The OIDs of the extension's own SQL objects, whichever schema it is in.
#pragma once

#include <initializer_list>

#include "pg/base/server.h"

namespace hellpk::pg {

// All are InvalidOid where the extension is not installed.
struct OwnObjects {
  Oid extension;
  Oid schema;
  Oid key_type;
  Oid range_fingerprint;
  Oid tree_trigger;
};

// Cached.
OwnObjects own_objects();

bool is_own_object(Oid catalog, Oid object);

// Ours of exactly this signature, whatever stands beside it; an error if there is none. Not cached.
Oid own_function(const char* name, std::initializer_list<Oid> arguments);

}  // namespace hellpk::pg

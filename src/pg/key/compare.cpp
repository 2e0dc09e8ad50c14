// Comparison and hashing. Either argument may be a uuid.
#include <xxhash.h>

#include <cmath>

#include "pg/key/datum.h"

extern "C" {
#include <access/reloptions.h>
#include <utils/fmgrprotos.h>
}

namespace hellpk::pg {

HELLPK_FUNCTION(hellpk_eq) { PG_RETURN_BOOL(PG_GETARG_KEY(0) == PG_GETARG_KEY(1)); }
HELLPK_FUNCTION(hellpk_ne) { PG_RETURN_BOOL(PG_GETARG_KEY(0) != PG_GETARG_KEY(1)); }
HELLPK_FUNCTION(hellpk_lt) { PG_RETURN_BOOL(PG_GETARG_KEY(0) < PG_GETARG_KEY(1)); }
HELLPK_FUNCTION(hellpk_le) { PG_RETURN_BOOL(PG_GETARG_KEY(0) <= PG_GETARG_KEY(1)); }
HELLPK_FUNCTION(hellpk_gt) { PG_RETURN_BOOL(PG_GETARG_KEY(0) > PG_GETARG_KEY(1)); }
HELLPK_FUNCTION(hellpk_ge) { PG_RETURN_BOOL(PG_GETARG_KEY(0) >= PG_GETARG_KEY(1)); }
HELLPK_FUNCTION(hellpk_cmp) { PG_RETURN_INT32(compare(PG_GETARG_KEY(0), PG_GETARG_KEY(1))); }

// A uuid is the same 16 bytes in the same order.
HELLPK_FUNCTION(hellpk_sortsupport) { return uuid_sortsupport(fcinfo); }

HELLPK_FUNCTION(hellpk_smaller) {
  return PG_GETARG_DATUM(PG_GETARG_KEY(0) <= PG_GETARG_KEY(1) ? 0 : 1);
}
HELLPK_FUNCTION(hellpk_larger) {
  return PG_GETARG_DATUM(PG_GETARG_KEY(0) >= PG_GETARG_KEY(1) ? 0 : 1);
}

// Hash indexes and hash partitions store what these two return.
HELLPK_FUNCTION(hellpk_hash) {
  PG_RETURN_UINT32(static_cast<uint32>(XXH3_64bits(&PG_GETARG_KEY(0), sizeof(Key))));
}
HELLPK_FUNCTION(hellpk_hash_extended) {
  PG_RETURN_UINT64(XXH3_64bits_withSeed(&PG_GETARG_KEY(0), sizeof(Key), PG_GETARG_INT64(1)));
}

// For BRIN's minmax-multi class, which passes the lesser key first.
HELLPK_FUNCTION(hellpk_distance) {
  const auto distance = static_cast<double>(PG_GETARG_KEY(1).value() - PG_GETARG_KEY(0).value());
  PG_RETURN_FLOAT8(std::ldexp(distance, -128));
}

// The B-tree class has no options. Opening an index calls this, which loads the library in time
// for the planner hook to serve a connection's first query.
HELLPK_FUNCTION(hellpk_btree_options) {
  // The server stores even an empty set of options as a varlena, which needs its header.
  init_local_reloptions(reinterpret_cast<local_relopts*>(PG_GETARG_POINTER(0)), VARHDRSZ);
  PG_RETURN_VOID();
}

}  // namespace hellpk::pg

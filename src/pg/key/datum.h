// Keys and their times as the server passes them.
#pragma once

#include "core/key/key.h"

#include "pg/base/server.h"

extern "C" {
#include <datatype/timestamp.h>
}

namespace hellpk::pg {

using key::Format;
using key::Key;

// Serves a uuid too, which is the same 16 bytes.
inline const Key& key_of(Datum datum) { return *reinterpret_cast<const Key*>(datum); }

inline Datum key_datum(const Key& key) {
  auto* copy = static_cast<Key*>(palloc(sizeof(Key)));
  *copy = key;
  return PointerGetDatum(copy);
}

#define PG_GETARG_KEY(n) hellpk::pg::key_of(PG_GETARG_DATUM(n))
#define PG_GETARG_KEY_OR_NULL(n) (PG_ARGISNULL(n) ? nullptr : &PG_GETARG_KEY(n))

// Defines hellpk_NAME and hellpk_uuid_NAME, which both call body(fcinfo, format).
#define HELLPK_TWINS(name, body)                                             \
  HELLPK_FUNCTION(hellpk_##name) { return (body)(fcinfo, Format::kHellpk); } \
  HELLPK_FUNCTION(hellpk_uuid_##name) { return (body)(fcinfo, Format::kUuid); }

inline constexpr int64_t kUnixTimeOfServerEpoch =
    int64_t{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * USECS_PER_DAY;

}  // namespace hellpk::pg

// hellpk_fingerprint values as Datums.
#pragma once

#include "core/fingerprint/fingerprint.h"
#include "pg/base/allocate.h"

namespace hellpk::pg {

static_assert(sizeof(fingerprint::Fingerprint) == 40, "the SQL type's stored length");

inline fingerprint::Fingerprint& as_fingerprint(Datum datum) {
  return *reinterpret_cast<fingerprint::Fingerprint*>(DatumGetPointer(datum));
}

inline Datum to_datum(const fingerprint::Fingerprint& value) {
  return PointerGetDatum(make<fingerprint::Fingerprint>(value));
}

// The first argument, safe to change: an aggregate's own state, or else a copy.
inline fingerprint::Fingerprint& changeable_state(FunctionCallInfo fcinfo) {
  const Datum state = PG_GETARG_DATUM(0);
  const bool is_own = AggCheckCallContext(fcinfo, nullptr) != 0;
  return as_fingerprint(is_own ? state : to_datum(as_fingerprint(state)));
}

}  // namespace hellpk::pg

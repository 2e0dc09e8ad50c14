// The SQL type hellpk_fingerprint.
#include "pg/fingerprint/fingerprint_type.h"

#include "pg/base/byte_buffer.h"
#include "pg/base/compat.h"
#include "pg/base/guard.h"

extern "C" {
#include <libpq/pqformat.h>
}

using hellpk::fingerprint::Fingerprint;
using namespace hellpk::pg;

namespace {

// The order means nothing, but row comparisons, DISTINCT and joins need one.
int compare(FunctionCallInfo fcinfo) {
  const auto left = to_binary(as_fingerprint(PG_GETARG_DATUM(0)));
  const auto right = to_binary(as_fingerprint(PG_GETARG_DATUM(1)));
  return memcmp(left.data(), right.data(), left.size());
}

}  // namespace

HELLPK_FUNCTION(hellpk_fingerprint_in) {
  const char* text = PG_GETARG_CSTRING(0);
  const auto value = guarded([&] { return hellpk::fingerprint::from_text(text); });
  if (!value) {
    ereturn(fcinfo->context, Datum{0}, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("invalid input syntax for type hellpk_fingerprint: \"%s\"", text),
            errdetail("A fingerprint is a row count, a colon and 64 hexadecimal digits."));
  }
  return to_datum(*value);
}

HELLPK_FUNCTION(hellpk_fingerprint_out) {
  PG_RETURN_CSTRING(pstrdup(to_text(as_fingerprint(PG_GETARG_DATUM(0))).data()));
}

HELLPK_FUNCTION(hellpk_fingerprint_recv) {
  auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
  const auto* bytes =
      reinterpret_cast<const uint8*>(pq_getmsgbytes(message, Fingerprint::kBinarySize));
  const auto value = hellpk::fingerprint::from_binary({bytes, Fingerprint::kBinarySize});
  if (!value) {
    ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
            errmsg("unsupported hellpk_fingerprint version number %d", bytes[0]));
  }
  return to_datum(*value);
}

HELLPK_FUNCTION(hellpk_fingerprint_send) {
  PG_RETURN_BYTEA_P(to_bytea(to_binary(as_fingerprint(PG_GETARG_DATUM(0)))));
}

HELLPK_FUNCTION(hellpk_fingerprint_cmp) { PG_RETURN_INT32(compare(fcinfo)); }
HELLPK_FUNCTION(hellpk_fingerprint_lt) { PG_RETURN_BOOL(compare(fcinfo) < 0); }
HELLPK_FUNCTION(hellpk_fingerprint_le) { PG_RETURN_BOOL(compare(fcinfo) <= 0); }
HELLPK_FUNCTION(hellpk_fingerprint_eq) { PG_RETURN_BOOL(compare(fcinfo) == 0); }
HELLPK_FUNCTION(hellpk_fingerprint_ne) { PG_RETURN_BOOL(compare(fcinfo) != 0); }
HELLPK_FUNCTION(hellpk_fingerprint_ge) { PG_RETURN_BOOL(compare(fcinfo) >= 0); }
HELLPK_FUNCTION(hellpk_fingerprint_gt) { PG_RETURN_BOOL(compare(fcinfo) > 0); }

HELLPK_FUNCTION(hellpk_fingerprint_add) {
  PG_RETURN_POINTER(&(changeable_state(fcinfo) += as_fingerprint(PG_GETARG_DATUM(1))));
}

HELLPK_FUNCTION(hellpk_fingerprint_subtract) {
  PG_RETURN_POINTER(&(changeable_state(fcinfo) -= as_fingerprint(PG_GETARG_DATUM(1))));
}

HELLPK_FUNCTION(hellpk_fingerprint_count) {
  PG_RETURN_INT64(as_fingerprint(PG_GETARG_DATUM(0)).count);
}

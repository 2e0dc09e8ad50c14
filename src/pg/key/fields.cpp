// Reading a key's fields.
#include "core/key/layout.h"

#include "pg/key/datum.h"

extern "C" {
#include <access/htup_details.h>
#include <funcapi.h>
#include <utils/builtins.h>
#include <utils/timestamp.h>
}

namespace hellpk::pg {
namespace {

// Nothing for a UUID of another version.
std::optional<key::Fields> decode_by(const char* layout, const Key& key) {
  if (pg_strcasecmp(layout, "hellpk") == 0) return decode(Format::kHellpk, key);
  if (pg_strcasecmp(layout, "helix") == 0) return decode_helix(key);
  if (pg_strcasecmp(layout, "uuid") == 0)
    return key.is_of(Format::kUuid) ? std::optional(decode(Format::kUuid, key)) : std::nullopt;
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("unrecognized key layout \"%s\"", layout),
          errhint("The layouts are \"hellpk\", \"uuid\" and \"helix\"."));
}

Datum time_of_key(FunctionCallInfo fcinfo, Format format) {
  const Key& key = PG_GETARG_KEY(0);
  const auto time = key::time_of(key.tick(format));
  if (!time || !key.is_of(format)) PG_RETURN_NULL();
  PG_RETURN_TIMESTAMPTZ(*time - kUnixTimeOfServerEpoch);
}

TupleDesc result_descriptor(FunctionCallInfo fcinfo) {
  if (fcinfo->flinfo->fn_extra == nullptr) {
    MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
    TupleDesc descriptor = nullptr;
    get_call_result_type(fcinfo, nullptr, &descriptor);
    fcinfo->flinfo->fn_extra = BlessTupleDesc(descriptor);
    MemoryContextSwitchTo(caller);
  }
  return static_cast<TupleDesc>(fcinfo->flinfo->fn_extra);
}

}  // namespace

HELLPK_TWINS(time, time_of_key)

HELLPK_FUNCTION(hellpk_domain) { PG_RETURN_INT32(PG_GETARG_KEY(0).domain()); }

HELLPK_FUNCTION(hellpk_decode) {
  const auto decoded = decode_by(text_to_cstring(PG_GETARG_TEXT_PP(1)), PG_GETARG_KEY(0));
  if (!decoded) PG_RETURN_NULL();
  const key::Fields& fields = *decoded;
  Datum values[] = {Int32GetDatum(fields.family), Int64GetDatum(fields.parent),
                    TimestampTzGetDatum(fields.created_at.value_or(0) - kUnixTimeOfServerEpoch),
                    Int64GetDatum(fields.object), Int32GetDatum(fields.domain)};
  bool nulls[] = {false, false, !fields.created_at, false, false};
  return HeapTupleGetDatum(heap_form_tuple(result_descriptor(fcinfo), values, nulls));
}

}  // namespace hellpk::pg

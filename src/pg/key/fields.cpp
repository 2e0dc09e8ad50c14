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

const key::Layout& layout_named(const char* name) {
  for (const key::Layout* layout : {&key::kOwnLayout, &key::kHelixLayout}) {
    if (pg_strcasecmp(layout->name.data(), name) == 0) return *layout;
  }
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("unrecognized key layout \"%s\"", name),
          errhint("The layouts are \"hellpk\" and \"helix\"."));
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

HELLPK_FUNCTION(hellpk_time) {
  const uint64_t tick = PG_GETARG_KEY(0).tick();
  if (tick == key::kUnknownTick) PG_RETURN_NULL();
  PG_RETURN_TIMESTAMPTZ(key::start_of_tick(tick) - kUnixTimeOfServerEpoch);
}

HELLPK_FUNCTION(hellpk_domain) { PG_RETURN_INT32(PG_GETARG_KEY(0).domain()); }

HELLPK_FUNCTION(hellpk_decode) {
  const key::Fields fields =
      layout_named(text_to_cstring(PG_GETARG_TEXT_PP(1))).decode(PG_GETARG_KEY(0));
  Datum values[] = {Int32GetDatum(fields.family), Int64GetDatum(fields.parent),
                    TimestampTzGetDatum(fields.created_at.value_or(0) - kUnixTimeOfServerEpoch),
                    Int64GetDatum(fields.object), Int32GetDatum(fields.domain)};
  bool nulls[] = {false, false, !fields.created_at, false, false};
  return HeapTupleGetDatum(heap_form_tuple(result_descriptor(fcinfo), values, nulls));
}

}  // namespace hellpk::pg

// An attachment, as SQL and the command see it.
#include "pg/attach/attachment.h"

extern "C" {
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {
namespace {

Datum name_datum(const char* name) { return DirectFunctionCall1(namein, CStringGetDatum(name)); }

}  // namespace

HELLPK_FUNCTION(hellpk_attachment) {
  const Attachment attachment = read_attachment(PG_GETARG_OID(0));
  const auto& [parent, family, time] = attachment.checks;
  const InsertTrigger trigger = attachment.trigger.value_or(InsertTrigger{});
  ArrayBuildState* understood = initArrayResult(NAMEOID, CurrentMemoryContext, false);
  for (const CheckRole role : {kParentCheck, kFamilyCheck, kTimeCheck}) {
    if (attachment.checks[role].understood)
      accumArrayResult(understood, name_datum(kCheckNames[role]), false, NAMEOID, nullptr);
  }

  TupleDesc columns = nullptr;
  get_call_result_type(fcinfo, nullptr, &columns);
  TupleTableSlot* row = MakeSingleTupleTableSlot(BlessTupleDesc(columns), &TTSOpsVirtual);
  int filled = 0;
  const auto add = [&](bool present, Datum value) {
    row->tts_isnull[filled] = !present;
    row->tts_values[filled++] = value;
  };
  for (const AttrNumber column : {parent.key, parent.column, family.column, time.column}) {
    const char* name = get_attname(PG_GETARG_OID(0), column, true);
    add(name != nullptr, name != nullptr ? name_datum(name) : 0);
  }
  add(parent.key != 0, BoolGetDatum(parent.validated && (family.key == 0 || family.validated)));
  add(true, makeArrayResult(understood, CurrentMemoryContext));
  for (const Datum value : {NameGetDatum(&trigger.name), BoolGetDatum(trigger.inherited),
                            Int32GetDatum(trigger.domain), BoolGetDatum(trigger.placement)}) {
    add(attachment.trigger.has_value(), value);
  }
  add(trigger.fillfactor != 0, Int32GetDatum(trigger.fillfactor));
  Assert(filled == columns->natts);
  return ExecFetchSlotHeapTupleDatum(ExecStoreVirtualTuple(row));
}

// 0.1.0's hellpk_attach() calls this, until ALTER EXTENSION UPDATE.
HELLPK_FUNCTION(hellpk_check_is_known) {
  const CheckRole role = PG_GETARG_BOOL(1) ? kFamilyCheck : kParentCheck;
  PG_RETURN_BOOL(read_attachment(PG_GETARG_OID(0)).checks[role].understood);
}

}  // namespace hellpk::pg

// The BEFORE INSERT trigger: fills a NULL key, then aims the row at its siblings' page.
#include <optional>

#include "core/key/tick.h"

#include "pg/attach/attachment.h"
#include "pg/base/allocate.h"
#include "pg/key/generate.h"
#include "pg/placement/placer.h"

extern "C" {
#include <access/htup_details.h>
#include <access/sysattr.h>
#include <catalog/pg_type.h>
#include <commands/trigger.h>
#include <executor/executor.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/partcache.h>
#include <utils/rel.h>
#include <utils/timestamp.h>
}

namespace hellpk::pg {
namespace {

// Lasts for one statement on one table.
struct Inserter {
  Attachment attachment;
  InsertTrigger settings;
  const Link* parent;
  const Link* family;
  Oid time_type;
  bool places_rows;
  Placer placer;
  MemoryContext memory;

  // Made for the first row that needs a key.
  ExprState* partition_check;
  ExprContext* partition_context;
  void* domain_cache;
};

Inserter& inserter_for(FunctionCallInfo fcinfo, const TriggerData& call) {
  if (fcinfo->flinfo->fn_extra != nullptr) return *static_cast<Inserter*>(fcinfo->flinfo->fn_extra);

  Relation table = call.tg_relation;
  auto& inserter =
      *static_cast<Inserter*>(MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Inserter)));
  inserter.memory = fcinfo->flinfo->fn_mcxt;
  inserter.attachment = attachment_of(table);
  inserter.parent = inserter.attachment.attached_link(Kinship::kParent);
  inserter.family = inserter.attachment.attached_link(Kinship::kFamily);
  if (inserter.parent == nullptr || !inserter.attachment.trigger) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table \"%s\" is no longer wholly attached", RelationGetRelationName(table)),
            errdetail("Its constraint \"hellpk_parent\" was dropped or changed."),
            errhint("Call hellpk_attach() again, or hellpk_detach()."));
  }
  inserter.settings = *inserter.attachment.trigger;
  if (const AttrNumber time = inserter.attachment.checks[kTimeCheck].column; time > 0)
    inserter.time_type = getBaseType(TupleDescAttr(RelationGetDescr(table), time - 1)->atttypid);
  inserter.placer = Placer(table, inserter.attachment.layout);
  inserter.places_rows = inserter.settings.placement &&
                         inserter.parent->column != InvalidAttrNumber && inserter.placer.works();
  fcinfo->flinfo->fn_extra = &inserter;
  return inserter;
}

std::optional<Datum> value_in(TupleTableSlot* row, AttrNumber column) {
  if (column == InvalidAttrNumber) return std::nullopt;
  bool is_null = false;
  const Datum value = slot_getattr(row, column, &is_null);
  return is_null ? std::nullopt : std::optional(value);
}

std::optional<Key> relative_in(TupleTableSlot* row, const Link* link) {
  const auto value = link != nullptr ? value_in(row, link->column) : std::nullopt;
  return value ? std::optional(link->relative(*value, link->foreign_type)) : std::nullopt;
}

std::optional<TimestampTz> time_in(TupleTableSlot* row, const Inserter& inserter) {
  const auto value = value_in(row, inserter.attachment.checks[kTimeCheck].column);
  if (!value) return std::nullopt;
  switch (inserter.time_type) {
    case TIMESTAMPTZOID:
      return DatumGetTimestampTz(*value);
    case TIMESTAMPOID:
      return DatumGetTimestampTz(DirectFunctionCall1(timestamp_timestamptz, *value));
    case DATEOID:
      return DatumGetTimestampTz(DirectFunctionCall1(date_timestamptz, *value));
    default:
      ereport(
          ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
          errmsg("time column has type %s, which is no time", format_type_be(inserter.time_type)));
  }
}

void prepare_partition_check(Relation table, Inserter& inserter) {
  List* bounds = RelationGetPartitionQual(table);
  Bitmapset* used = nullptr;
  pull_varattnos(reinterpret_cast<Node*>(bounds), 1, &used);
  if (bms_is_member(inserter.parent->key - FirstLowInvalidHeapAttributeNumber, used)) {
    ereport(
        ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
        errmsg("cannot fill the key of a row in partition \"%s\"", RelationGetRelationName(table)),
        errdetail("The table is partitioned by its key, and rows are routed before triggers."),
        errhint("Give the key in the INSERT, with hellpk_new()."));
  }
  // Not ExecPrepareCheck(), whose planning every one-row INSERT would pay for.
  fix_opfuncids(reinterpret_cast<Node*>(bounds));
  inserter.partition_check = ExecInitCheck(bounds, nullptr);
  inserter.partition_context = CreateStandaloneExprContext();
}

// Once an inherited trigger has changed a row, the server blames it if the row is outside the
// partition. So a row that was outside from the start gets the usual error here.
void check_partition(const TriggerData& call, Inserter& inserter) {
  Relation table = call.tg_relation;
  if (inserter.partition_context == nullptr)
    in_context(inserter.memory, [&] { prepare_partition_check(table, inserter); });
  ResetExprContext(inserter.partition_context);
  inserter.partition_context->ecxt_scantuple = call.tg_trigslot;
  if (!call.tg_trigger->tgisclone ||
      ExecCheck(inserter.partition_check, inserter.partition_context)) {
    return;
  }
  ResultRelInfo* target = makeNode(ResultRelInfo);
  InitResultRelInfo(target, table, 0, nullptr, 0);
  ExecPartitionCheckEmitError(target, call.tg_trigslot, CreateExecutorState());
}

Key key_for(const TriggerData& call, const Inserter& inserter) {
  auto parent = relative_in(call.tg_trigslot, inserter.parent);
  // A row with no parent must still carry its family's prefix.
  if (!parent) parent = relative_in(call.tg_trigslot, inserter.family);
  auto time = time_in(call.tg_trigslot, inserter);
  // One old row must not fail a whole import, so its time is "unknown".
  if (time && *time < key::start_of_tick(key::kUnknownTick + 1) - kUnixTimeOfServerEpoch)
    time = DT_NOBEGIN;
  if (time && *time >= key::start_of_tick(key::kLastTick + 1) - kUnixTimeOfServerEpoch) {
    ereport(
        ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
        errmsg("time \"%s\" in column \"%s\" is out of range for a key", timestamptz_to_str(*time),
               get_attname(RelationGetRelid(call.tg_relation),
                           inserter.attachment.checks[kTimeCheck].column, false)),
        errdetail("A key holds times until 6 January 2044."));
  }
  return new_key(inserter.parent->format, parent ? &*parent : nullptr, inserter.settings.domain,
                 time);
}

}  // namespace

HELLPK_FUNCTION(hellpk_before_insert) {
  const auto* call = reinterpret_cast<TriggerData*>(fcinfo->context);
  if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BEFORE(call->tg_event) ||
      !TRIGGER_FIRED_BY_INSERT(call->tg_event) || !TRIGGER_FIRED_FOR_ROW(call->tg_event)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("function must be fired before INSERT, for each row"));
  }
  Inserter& inserter = inserter_for(fcinfo, *call);
  HeapTuple row = call->tg_trigtuple;

  auto key = value_in(call->tg_trigslot, inserter.parent->key);
  if (!key) {
    if (call->tg_relation->rd_rel->relispartition) check_partition(*call, inserter);
    key = key_datum(key_for(*call, inserter));
    int column = inserter.parent->key;
    // The server takes a trigger's row on trust: it checks no value against its domain.
    const Oid type = TupleDescAttr(RelationGetDescr(call->tg_relation), column - 1)->atttypid;
    if (type != inserter.parent->key_type)
      domain_check(*key, false, type, &inserter.domain_cache, inserter.memory);
    bool is_null = false;
    row = heap_modify_tuple_by_cols(row, RelationGetDescr(call->tg_relation), 1, &column, &*key,
                                    &is_null);
  }
  if (inserter.places_rows) {
    const NullableDatum value{*key, false};
    inserter.placer.aim({&value, 1}, row->t_len);
  }
  return PointerGetDatum(row);
}

}  // namespace hellpk::pg

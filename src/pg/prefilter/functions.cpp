// The prefilter's SQL functions. Given a partitioned index, each acts on every leaf.

#include <algorithm>

#include "pg/base/compat.h"
#include "pg/base/privileges.h"
#include "pg/prefilter/index/access_method.h"
#include "pg/prefilter/index/catalog.h"
#include "pg/prefilter/index/key_hash.h"
#include "pg/prefilter/index/loader.h"
#include "pg/prefilter/index/predicate.h"
#include "pg/prefilter/index/settings.h"

extern "C" {
#include <access/genam.h>
#include <access/table.h>
#include <access/tableam.h>
#include <access/xlog.h>
#include <catalog/index.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <miscadmin.h>
#include <partitioning/partdesc.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
#include <utils/typcache.h>
}

namespace hellpk::pg::prefilter {
namespace {

using filter::Directory;

// An index that is being built partition by partition is invalid, and a foreign table has none.
bool covers_partitions(Relation table, Relation index) {
  const PartitionDescData* partitions = RelationGetPartitionDesc(table, false);
  return index->rd_index->indisvalid &&
         std::ranges::none_of(std::span(partitions->oids, partitions->nparts), [](Oid partition) {
           return get_rel_relkind(partition) == RELKIND_FOREIGN_TABLE;
         });
}

// Locks each table before its index, as DDL does. Returns whether each partition had an index.
bool for_each_leaf(Oid root, void (*require_privilege)(Oid table), LOCKMODE lock,
                   Callback<void(Relation heap, Relation index)> visit) {
  require_privilege(table_of(root));
  List* pending = list_make1_oid(root);
  bool is_whole = true;
  for (int at = 0; at < list_length(pending); ++at) {
    const Oid oid = list_nth_oid(pending, at);
    Relation heap = table_open(table_of(oid), lock);
    Relation index = index_open(oid, lock);
    if (!is_prefilter(index) || index->rd_index->indrelid != heap->rd_id) reject_non_prefilter(oid);
    if (RELATION_IS_OTHER_TEMP(index)) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("cannot access temporary indexes of other sessions"));
    }
    if (!RelationIsPermanent(index) && RecoveryInProgress()) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("cannot access unlogged index \"%s\" during recovery",
                     RelationGetRelationName(index)));
    }
    const bool partitioned = index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX;
    if (partitioned) {
      is_whole &= covers_partitions(heap, index);
      pending = list_concat(pending, find_inheritance_children(oid, NoLock));
    } else {
      visit(heap, index);
    }
    // The parent's lock keeps its partitions in place.
    index_close(index, partitioned ? NoLock : lock);
    table_close(heap, partitioned ? NoLock : lock);
  }
  return is_whole;
}

// Null if the filter says "maybe" to everything for the calling statement.
Reader* open_reader(Relation index) {
  read_directory(File::of(index));
  return Reader::open(index, horizon_of(GetActiveSnapshot()));
}

void put_info(const ReturnSetInfo* result, Relation index) {
  const File file = File::of(index);
  const Directory directory = read_directory(file);
  const bool complete = directory.live.exists();
  const filter::Generation& shown = complete ? directory.live : directory.next;
  const Survey found = survey(file, directory.kind(), shown);
  const char* reason = why_unusable(index, horizon_of(GetActiveSnapshot()));
  const bool loading = directory.next.exists();
  Datum values[] = {ObjectIdGetDatum(RelationGetRelid(index)),
                    CStringGetTextDatum(directory.kind().name),
                    CStringGetTextDatum(complete ? "complete" : "loading"),
                    Int64GetDatum(found.keys),
                    Int32GetDatum(shown.layer_count),
                    Int64GetDatum(shown.probe_pages() * BLCKSZ),
                    Float8GetDatum(directory.rate),
                    Float8GetDatum(complete ? found.false_positive_rate : 1),
                    Int64GetDatum(directory.loaded_blocks),
                    Int64GetDatum(directory.blocks_to_load),
                    reason == nullptr ? Datum{0} : CStringGetTextDatum(reason)};
  bool nulls[lengthof(values)] = {};
  nulls[8] = nulls[9] = !loading;
  nulls[10] = reason == nullptr;
  tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

// Makes a value fit to be hashed for one of the index's columns, and returns its type.
KeyType prepare_argument(Relation index, int position, Oid type, Datum& value) {
  const Oid column_type = index->rd_opcintype[position];
  const KeyType column_key_type = KeyTypes::of(index).types[position];
  if (type == UNKNOWNOID) {
    Oid input;
    Oid parameter;
    getTypeInputInfo(column_type, &input, &parameter);
    value = OidInputFunctionCall(input, DatumGetCString(value), parameter, -1);
    return column_key_type;
  }
  const auto key_type = key_type_of(getBaseType(type));
  if (!key_type || !hash_alike(*key_type, column_key_type)) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("prefilter \"%s\" holds keys of type %s, not %s", RelationGetRelationName(index),
                   format_type_be(column_type), format_type_be(type)),
            errhint("Cast the value to the column's type."));
  }
  return *key_type;
}

// A key of several columns comes as a row. Nothing if one of its fields is NULL.
std::optional<uint64_t> hash_argument(Relation index, Oid type, Datum value) {
  KeyTypes key = KeyTypes::of(index);
  if (key.count == 1) {
    key.types[0] = prepare_argument(index, 0, type, value);
    return key.hash(&value);
  }
  HeapTupleHeader row = type_is_rowtype(type) ? DatumGetHeapTupleHeader(value) : nullptr;
  TupleDesc fields = row == nullptr ? nullptr
                                    : lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(row),
                                                                  HeapTupleHeaderGetTypMod(row));
  if (fields == nullptr || fields->natts != key.count) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("prefilter \"%s\" has %d columns", RelationGetRelationName(index), key.count),
            errhint("Pass a value for each, as ROW(a, b)."));
  }
  Datum values[kMaxColumns];
  for (int at = 0; at < key.count; ++at) {
    bool is_null;
    values[at] = GetAttributeByNum(row, static_cast<AttrNumber>(at + 1), &is_null);
    if (is_null) return std::nullopt;
    key.types[at] = prepare_argument(index, at, TupleDescAttr(fields, at)->atttypid, values[at]);
  }
  return key.hash(values);
}

// Returns how many rows it checked.
int64 check_rows(Relation heap, Relation index, Reader& reader) {
  EState* estate = CreateExecutorState();
  ExprContext* context = GetPerTupleExprContext(estate);
  ExprState* predicate = ExecPrepareQual(RelationGetIndexPredicate(index), estate);
  TupleTableSlot* row = context->ecxt_scantuple = table_slot_create(heap, nullptr);
  TableScanDesc scan = table_beginscan(heap, GetActiveSnapshot(), 0, nullptr);
  int64 checked = 0;
  while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
    CHECK_FOR_INTERRUPTS();
    Datum values[kMaxColumns];
    HeapTuple tuple = ExecFetchSlotHeapTuple(row, false, nullptr);
    if (!read_key(tuple, RelationGetDescr(heap), columns_of(index), values) ||
        !ExecQualAndReset(predicate, context)) {
      continue;
    }
    ++checked;
    if (reader.may_contain(KeyTypes::of(index).hash(values))) continue;
    ereport(
        ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
        errmsg("prefilter \"%s\" refuses the key of row (%u,%u)", RelationGetRelationName(index),
               ItemPointerGetBlockNumber(&row->tts_tid), ItemPointerGetOffsetNumber(&row->tts_tid)),
        errhint("Please REINDEX it."));
  }
  table_endscan(scan);
  ExecDropSingleTupleTableSlot(row);
  FreeExecutorState(estate);
  return checked;
}

void require_no_damage(Relation index) {
  const File file = File::of(index);
  const Directory directory = read_directory(file);
  const uint64_t damaged = survey(file, directory.kind(), directory.live).damaged_pages;
  // If the generation was replaced meanwhile, its pages may just have been reused.
  if (damaged == 0 || read_directory(file).live.id != directory.live.id) return;
  ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
          errmsg("prefilter \"%s\" has damaged pages", RelationGetRelationName(index)),
          errdetail("They pass every key, so no row is hidden."), errhint("Please REINDEX it."));
}

// base/user_code.h says why.
void require_right_to_run_predicate(Relation heap, Relation index) {
  if (owns_relation(RelationGetRelid(heap), GetUserId()) || !predicate_runs_user_code(index))
    return;
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("must be owner of table %s to check prefilter \"%s\"",
                 RelationGetRelationName(heap), RelationGetRelationName(index)),
          errdetail("Its predicate runs user-defined code with the owner's rights."));
}

bool load(Relation heap, Relation index, int64_t& budget, BufferAccessStrategy strategy) {
  if (!index->rd_index->indisvalid) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("prefilter \"%s\" is invalid", RelationGetRelationName(index)),
            errhint("Please REINDEX it."));
  }
  const File file = File::of(index, strategy);
  const Directory directory = read_directory(file);
  if (!directory.next.exists()) {
    start_load_if_due(file, heap, survey(file, directory.kind(), directory.live), 0);
  }
  return advance_load(file, heap, budget);
}

}  // namespace

HELLPK_FUNCTION(prefilter_info) {
  InitMaterializedSRF(fcinfo, 0);
  for_each_leaf(PG_GETARG_OID(0), require_right_to_monitor, AccessShareLock,
                [&](Relation, Relation index) {
                  put_info(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo), index);
                });
  return Datum{0};
}

HELLPK_FUNCTION(prefilter_may_contain) {
  const Oid type = get_fn_expr_argtype(fcinfo->flinfo, 1);
  bool found = false;
  const bool is_whole = for_each_leaf(
      PG_GETARG_OID(0), require_read_of_all_rows, AccessShareLock, [&](Relation, Relation index) {
        const auto hash = hash_argument(index, type, PG_GETARG_DATUM(1));
        Reader* reader = open_reader(index);
        found = found || (hash && (reader == nullptr || reader->may_contain(*hash)));
      });
  PG_RETURN_BOOL(found || !is_whole);
}

HELLPK_FUNCTION(prefilter_check) {
  int64 checked = 0;
  for_each_leaf(PG_GETARG_OID(0), require_read_of_all_rows, AccessShareLock,
                [&](Relation heap, Relation index) {
                  require_right_to_run_predicate(heap, index);
                  require_no_damage(index);
                  Reader* reader = open_reader(index);
                  if (reader == nullptr) return;
                  run_as_owner(heap, [&] { checked += check_rows(heap, index, *reader); });
                });
  PG_RETURN_INT64(checked);
}

HELLPK_FUNCTION(prefilter_load) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  PreventCommandDuringRecovery("prefilter_load()");
  // An index's predicate could otherwise finish the very load that is running it.
  if (InSecurityRestrictedOperation()) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("cannot execute prefilter_load() within security-restricted operation"));
  }
  int64_t budget = PG_ARGISNULL(1) ? INT64_MAX : PG_GETARG_INT64(1);
  if (budget < 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("max_pages must be at least 1, not %lld", static_cast<long long>(budget)));
  }
  BufferAccessStrategy strategy = GetAccessStrategy(BAS_VACUUM);
  bool complete = true;
  const auto require_right_to_load = [](Oid table) {
    require_ownership(table);
    require_usage_of_schema(table);
  };
  for_each_leaf(PG_GETARG_OID(0), require_right_to_load, ShareUpdateExclusiveLock,
                [&](Relation heap, Relation index) {
                  require_ownership(RelationGetRelid(heap));
                  if (!complete) return;
                  run_as_owner(heap, [&] { complete = load(heap, index, budget, strategy); });
                });
  // A transaction without an ID does not flush its WAL.
  if (XactLastRecEnd != InvalidXLogRecPtr) XLogFlush(XactLastRecEnd);
  PG_RETURN_BOOL(complete);
}

}  // namespace hellpk::pg::prefilter

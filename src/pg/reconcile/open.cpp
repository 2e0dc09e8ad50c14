// reconcile_open and negentropy_open.
#include "core/reconcile/native/native.h"
#include "core/reconcile/negentropy/negentropy.h"
#include "pg/base/byte_buffer.h"
#include "pg/reconcile/handle.h"
#include "pg/reconcile/sha256.h"
#include "pg/table/read_access.h"

extern "C" {
#include <catalog/pg_type.h>
#include <executor/spi.h>
#include <miscadmin.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::reconcile {
namespace {

constexpr int32 kMaxBranching = 4096;
constexpr int32 kMaxThreshold = 1 << 20;
constexpr int kOpenArguments = 9;  // of reconcile_open()
constexpr int kRowsPerFetch = 1024;

int32 in_range(const char* name, int32 value, int32 least, int32 most) {
  if (value < least || value > most) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s must be between %d and %d, not %d", name, least, most, value));
  }
  return value;
}

List* names_argument(FunctionCallInfo fcinfo, int index, const char* argument) {
  if (PG_ARGISNULL(index)) return NIL;
  Datum* elements = nullptr;
  int count = 0;
  deconstruct_array(PG_GETARG_ARRAYTYPE_P(index), NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR,
                    &elements, nullptr, &count);
  if (count == 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s must name at least one column", argument));
  }
  List* names = NIL;
  for (int i = 0; i < count; ++i) names = lappend(names, NameStr(*DatumGetName(elements[i])));
  return names;
}

const char* filter_argument(FunctionCallInfo fcinfo, int index) {
  if (PG_ARGISNULL(index)) return nullptr;
  const char* filter = text_to_cstring(PG_GETARG_TEXT_PP(index));
  if (filter[strspn(filter, " \t\r\n")] == '\0') {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("row_filter must not be empty"),
            errhint("To compare all rows, pass NULL."));
  }
  return filter;
}

// One of the two further arguments of _hellpk_reconcile_open_range(). Null is no bound.
tree::Key bound_argument(FunctionCallInfo fcinfo, int index, KeyCodec& keys) {
  if (PG_ARGISNULL(index)) return nullptr;
  Datum* texts = nullptr;
  int count = 0;
  deconstruct_array(PG_GETARG_ARRAYTYPE_P(index), TEXTOID, -1, false, TYPALIGN_INT, &texts, nullptr,
                    &count);
  if (count != keys.size()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a bound must have a value for each column of the key"));
  }
  return keys.from_texts(texts);
}

NativeOptions options_from(FunctionCallInfo fcinfo) {
  NativeOptions options;
  options.sha256 = !PG_ARGISNULL(4) && PG_GETARG_BOOL(4);
  if (!PG_ARGISNULL(6)) {
    options.branching = in_range("branching", PG_GETARG_INT32(6), 2, kMaxBranching);
  }
  if (!PG_ARGISNULL(7)) {
    options.threshold = in_range("threshold", PG_GETARG_INT32(7), 1, kMaxThreshold);
  }
  // A call holds a few copies of a frame at once.
  options.frame_limit =
      PG_ARGISNULL(8)
          ? std::min<uint64_t>(options.frame_limit, uint64_t{1024} * maintenance_work_mem / 64)
          : in_range("frame_limit", PG_GETARG_INT32(8), kLeastFrameLimit, kMaxNativeFrameSize);
  options.frame_limit = std::max(options.frame_limit, kLeastFrameLimit);
  return options;
}

void check_negentropy_columns(TupleDesc columns) {
  const auto type = [&](int number) { return getBaseType(SPI_gettypeid(columns, number)); };
  if (columns->natts != 2 || (type(1) != INT8OID && type(1) != INT4OID) || type(2) != BYTEAOID) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("the query must return two columns, (timestamp bigint, id bytea)"));
  }
}

void add_negentropy_row(SortedStore& store, Buffer& key, HeapTuple row, TupleDesc columns) {
  Datum values[2];
  bool is_null[2];
  heap_deform_tuple(row, columns, values, is_null);
  if (is_null[0] || is_null[1]) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("the query returned a null %s", is_null[0] ? "timestamp" : "id"));
  }
  const int64 timestamp =
      TupleDescAttr(columns, 0)->attlen == 4 ? DatumGetInt32(values[0]) : DatumGetInt64(values[0]);
  if (timestamp < 0) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("the query returned a negative timestamp, %lld", static_cast<long long>(timestamp)));
  }
  const std::string_view id = as_chars(content_of(values[1]));
  if (id.size() != kNegentropyIdSize) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the query returned an id of %zu bytes, not %zu", id.size(), kNegentropyIdSize),
            id.size() == 2 * kNegentropyIdSize
                ? errhint("For an id kept as hexadecimal text, select decode(id, 'hex').")
                : 0);
  }
  store.add(negentropy_item(timestamp, id, key));
}

// As for any statement, the snapshot follows the planning, which takes the locks: a table that was
// rewritten while we waited would be empty to an earlier one.
Portal open_cursor(const char* query) {
  SPIPlanPtr plan = SPI_prepare_cursor(query, 0, nullptr, CURSOR_OPT_NO_SCROLL);
  if (const int count = list_length(SPI_plan_get_plan_sources(plan)); count != 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the query must be one statement, not %d", count));
  }
  if (CachedPlan* planned = SPI_plan_get_cached_plan(plan)) ReleaseCachedPlan(planned, nullptr);
  PushActiveSnapshot(GetTransactionSnapshot());
  Portal cursor = SPI_cursor_open(nullptr, plan, nullptr, nullptr, true);
  PopActiveSnapshot();
  return cursor;
}

SortedStore& read_negentropy_query(ServerWorkspace& workspace, const char* query) {
  auto& store = workspace.make<SortedStore>(workspace, kNegentropyIdSize);
  auto& key = workspace.make<Buffer>(workspace.memory());
  SPI_connect();
  Portal cursor = open_cursor(query);
  check_negentropy_columns(cursor->tupDesc);
  do {
    SPI_cursor_fetch(cursor, true, kRowsPerFetch);
    // A utility statement need not return the columns that it announced.
    check_negentropy_columns(SPI_tuptable->tupdesc);
    for (uint64 i = 0; i < SPI_processed; ++i) {
      add_negentropy_row(store, key, SPI_tuptable->vals[i], SPI_tuptable->tupdesc);
    }
    SPI_freetuptable(SPI_tuptable);
  } while (SPI_processed > 0);
  SPI_cursor_close(cursor);
  SPI_finish();

  if (const std::optional<std::string_view> repeated = store.finish()) {
    char id[2 * kNegentropyIdSize + 1] = {};
    hex_encode(repeated->end() - kNegentropyIdSize, kNegentropyIdSize, id);
    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("the query returned id %s more than once", id), errhint("Use SELECT DISTINCT."));
  }
  return store;
}

}  // namespace

HELLPK_FUNCTION(hellpk_reconcile_open) {
  if (PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("tbl must not be null"));
  }
  TableScan scan{.table = PG_GETARG_OID(0),
                 .key = names_argument(fcinfo, 1, "key"),
                 .columns = names_argument(fcinfo, 2, "columns"),
                 .filter = filter_argument(fcinfo, 3)};
  const bool may_use_tree = PG_ARGISNULL(5) || !PG_GETARG_BOOL(5);
  NativeOptions options = options_from(fcinfo);

  int32 id = 0;
  read_table(scan.table, [&] {
    Handle& handle = Handle::open();
    id = handle.id();
    handle.use([&] {
      ServerWorkspace& workspace = handle.workspace();
      scan.snapshot = RegisterSnapshot(GetActiveSnapshot());
      handle.table = &workspace.make<TableRows>(workspace, scan, options);
      options.schema = handle.table->schema();
      std::optional<KeyRange> range;
      if (PG_NARGS() > kOpenArguments && handle.table->keys().may_decode()) {
        range = {bound_argument(fcinfo, kOpenArguments, handle.table->keys()),
                 bound_argument(fcinfo, kOpenArguments + 1, handle.table->keys())};
      }
      ItemStore& store = handle.table->open(may_use_tree, range);
      handle.rows = store.end().before.count;
      handle.conversation = &workspace.make<NativeConversation>(workspace, store, options);
    });
  });
  PG_RETURN_INT32(id);
}

HELLPK_FUNCTION(hellpk_negentropy_open) {
  if (PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("query must not be null"));
  }
  const char* const query = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const int32 frame_limit = PG_ARGISNULL(1) ? 0 : PG_GETARG_INT32(1);
  if (frame_limit != 0) in_range("frame_limit", frame_limit, kLeastFrameLimit, PG_INT32_MAX);

  Handle& handle = Handle::open();
  handle.use([&] {
    ServerWorkspace& workspace = handle.workspace();
    SortedStore& store = read_negentropy_query(workspace, query);
    handle.rows = store.end().before.count;
    handle.conversation =
        &workspace.make<NegentropyConversation>(workspace, store, sha256, frame_limit);
  });
  PG_RETURN_INT32(handle.id());
}

}  // namespace hellpk::pg::reconcile

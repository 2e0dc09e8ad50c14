#include "pg/fingerprint/table_scan.h"

#include "pg/common/allocate.h"
#include "pg/fingerprint/read_access.h"
#include "pg/fingerprint/row_encoder.h"

extern "C" {
#include <access/stratnum.h>
#include <executor/spi.h>
#include <parser/parser.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg {
namespace {

struct RowReceiver {
  DestReceiver receiver;
  const TableScan& scan;
  Callback<void(const ScannedRow&)> visit;
  MemoryContext row_context;
  std::span<int> key_positions = make_array<int>(list_length(scan.key));
  std::span<Datum> key = make_array<Datum>(key_positions.size());
  std::span<bool> key_is_null = make_array<bool>(key_positions.size());
  ByteBuffer encoded{};
  const RowEncoder* encoder = nullptr;

  static void start(DestReceiver* self, int, TupleDesc descriptor) {
    auto& state = *reinterpret_cast<RowReceiver*>(self);
    const auto position_of = [&](const char* name) {
      const int number = SPI_fnumber(descriptor, name);
      if (number <= 0) {
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("column \"%s\" of table \"%s\" does not exist", name,
                       get_rel_name(state.scan.table)));
      }
      return number - 1;
    };
    for (size_t i = 0; i < state.key.size(); ++i) {
      state.key_positions[i] = position_of(name_at(state.scan.key, i));
    }
    Bitmapset* chosen = nullptr;
    for (int i = 0; i < list_length(state.scan.columns); ++i) {
      chosen = bms_add_member(chosen, position_of(name_at(state.scan.columns, i)));
    }
    state.encoder = RowEncoder::for_columns(descriptor, chosen);
  }

  static bool receive(TupleTableSlot* slot, DestReceiver* self) {
    auto& state = *reinterpret_cast<RowReceiver*>(self);
    slot_getallattrs(slot);
    for (size_t i = 0; i < state.key.size(); ++i) {
      state.key[i] = slot->tts_values[state.key_positions[i]];
      state.key_is_null[i] = slot->tts_isnull[state.key_positions[i]];
    }
    in_context(state.row_context, [&] {
      state.encoded.clear();
      state.encoder->encode(slot->tts_values, slot->tts_isnull, state.encoded);
      state.visit({state.key.data(), state.key_is_null.data(), state.encoded.bytes()});
    });
    MemoryContextReset(state.row_context);
    return true;
  }

  static void ignore(DestReceiver*) {}
};

const char* query_for(const TableScan& scan) {
  StringInfoData query;
  initStringInfo(&query);
  appendStringInfoString(&query, scan.columns == NIL ? "SELECT *" : "SELECT");
  const List* selected = scan.columns == NIL ? NIL : list_concat_copy(scan.key, scan.columns);
  for (int i = 0; i < list_length(selected); ++i) {
    appendStringInfo(&query, "%s %s", i > 0 ? "," : "", quote_identifier(name_at(selected, i)));
  }
  appendStringInfo(&query, " FROM %s", sql_name_of(scan.table));
  if (scan.filter != nullptr) {
    // Parsed alone first, so that it cannot close the parenthesis and go on.
    raw_parser(scan.filter, RAW_PARSE_PLPGSQL_EXPR);
    appendStringInfo(&query, " WHERE (%s\n)", scan.filter);
  }
  return query.data;
}

// Writes the comparisons of key columns with bounds, which it passes as parameters.
class RangeCondition {
 public:
  RangeCondition(Oid table, StringInfo query) : table_(table), query_(query) {}

  // Spelled out because a row comparison takes one operator name for all columns, while each
  // column's operator must be named with its own schema.
  void add_bound(KeyPrefix bound, StrategyNumber strict, StrategyNumber weak, bool is_inclusive) {
    if (bound.empty()) return;
    const List* key = primary_key_columns(table_);
    for (size_t i = 0; i < bound.size(); ++i) {
      const char* column = name_at(key, i);
      types[count] = base_type_of_column(table_, column);
      values[count++] = bound[i];
      const bool is_last = i + 1 == bound.size();
      appendStringInfoString(query_, i == 0 ? " AND " : " OR ");
      compare(column, is_last && !is_inclusive ? strict : weak);
      if (is_last) break;
      appendStringInfoString(query_, " AND (");
      compare(column, strict);
    }
    for (size_t i = 1; i < bound.size(); ++i) appendStringInfoChar(query_, ')');
  }

  int count = 0;
  Oid types[2 * INDEX_MAX_KEYS] = {};
  Datum values[2 * INDEX_MAX_KEYS] = {};

 private:
  void compare(const char* column, StrategyNumber strategy) {
    const Oid type = types[count - 1];
    const TypeCacheEntry* entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
    const Oid operand = entry->btree_opintype;
    generate_operator_clause(query_, psprintf("t.%s", quote_identifier(column)),
                             get_atttype(table_, get_attnum(table_, column)),
                             get_opfamily_member(entry->btree_opf, operand, operand, strategy),
                             psprintf("$%d", count), type);
  }

  Oid table_;
  StringInfo query_;
};

}  // namespace

const char* sql_name_of(Oid table) {
  return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)),
                                    get_rel_name(table));
}

void scan_table(const TableScan& scan, Callback<void(const ScannedRow&)> visit) {
  lock_for_reading(scan.table);
  SPI_connect();
  RowReceiver rows{
      {RowReceiver::receive, RowReceiver::start, RowReceiver::ignore, RowReceiver::ignore,
       DestNone},
      scan,
      visit,
      AllocSetContextCreate(CurrentMemoryContext, "hellpk scanned row", ALLOCSET_DEFAULT_SIZES)};
  SPIPlanPtr plan = SPI_prepare(query_for(scan), 0, nullptr);
  SPIExecuteOptions options{};
  options.read_only = true;
  options.dest = &rows.receiver;
  PushActiveSnapshot(scan.snapshot);
  const int status = SPI_execute_plan_extended(plan, &options);
  if (status < 0) elog(ERROR, "could not scan the table: %s", SPI_result_code_string(status));
  PopActiveSnapshot();
  SPI_finish();
}

NullableDatum aggregate_over_range(Oid table, const char* target, const KeyRange& range,
                                   RowOrder order) {
  SPI_connect();
  StringInfoData query;
  initStringInfo(&query);
  const bool is_sorted = order == RowOrder::by_key;
  appendStringInfo(&query, "SELECT %s FROM %s%s AS t WHERE true", target,
                   is_sorted ? "(SELECT * FROM " : "", sql_name_of(table));
  RangeCondition condition(table, &query);
  condition.add_bound(range.lower, BTGreaterStrategyNumber, BTGreaterEqualStrategyNumber, true);
  condition.add_bound(range.upper, BTLessStrategyNumber, BTLessEqualStrategyNumber, false);
  const List* key = is_sorted ? primary_key_columns(table) : NIL;
  for (int i = 0; i < list_length(key); ++i) {
    appendStringInfo(&query, "%s t.%s", i == 0 ? " ORDER BY" : ",",
                     quote_identifier(name_at(key, i)));
  }
  if (is_sorted) appendStringInfoString(&query, ") AS t");
  const int status = SPI_execute_with_args(query.data, condition.count, condition.types,
                                           condition.values, nullptr, true, 0);
  if (status != SPI_OK_SELECT || SPI_processed != 1) {
    elog(ERROR, "could not aggregate the table: %s", SPI_result_code_string(status));
  }
  NullableDatum result;
  result.value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &result.isnull);
  if (!result.isnull) {
    const auto* column = TupleDescAttr(SPI_tuptable->tupdesc, 0);
    result.value = SPI_datumTransfer(result.value, column->attbyval, column->attlen);
  }
  SPI_finish();
  return result;
}

}  // namespace hellpk::pg

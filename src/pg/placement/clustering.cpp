// This reads only catalogs, and opens neither table nor index, so that the view waits for no lock.
#include <algorithm>
#include <tuple>
#include <utility>

#include "pg/placement/clustering.h"

#include "pg/base/catalog.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/base/relation_cache.h"
#include "pg/module.h"

extern "C" {
#include <catalog/pg_am.h>
#include <catalog/pg_index.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_trigger.h>
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace hellpk::pg {
namespace {

struct Record {
  struct Column {
    const char* name;
    AttrNumber number;
  };

  Oid table;  // the one that hellpk_cluster() was given
  Name trigger_name;
  int fillfactor;     // the one that it set, or 0
  bool numbers_hold;  // a restore gives the table another OID, and may renumber its columns
  size_t count;
  std::array<Column, INDEX_MAX_KEYS> columns;
};

// Anyone who may create a trigger can give it any arguments.
Record parse_trigger(Form_pg_trigger trigger, const char* argument) {
  const auto next = [&] { return std::exchange(argument, argument + strlen(argument) + 1); };
  Record record{trigger->tgrelid, &trigger->tgname, 0, false, 0, {}};
  if (trigger->tgnargs < 2) return record;
  record.fillfactor = static_cast<int>(strtol(next(), nullptr, 10));
  record.numbers_hold = atooid(next()) == trigger->tgrelid;
  record.count = std::min((trigger->tgnargs - 2) / 2, INDEX_MAX_KEYS);
  for (Record::Column& column : std::span(record.columns).first(record.count)) {
    column = {next(), static_cast<AttrNumber>(strtol(next(), nullptr, 10))};
  }
  return record;
}

// Of several triggers, one that the table inherits.
std::optional<Record> find_record(Oid table) {
  const Oid function = own_function("_hellpk_place", {});
  std::optional<Record> record;
  Oid original = InvalidOid;
  const auto read = [&](HeapTuple row) {
    if (fields_of<Form_pg_trigger>(row)->tgfoid != function) return;
    if (OidIsValid(original)) return;
    row = heap_copytuple(row);
    Relation catalog = table_open(TriggerRelationId, NoLock);  // the scan has locked it
    bool is_null = false;
    const Datum arguments = heap_getattr(row, Anum_pg_trigger_tgargs, catalog->rd_att, &is_null);
    table_close(catalog, NoLock);
    record =
        parse_trigger(fields_of<Form_pg_trigger>(row), VARDATA_ANY(DatumGetByteaPP(arguments)));
    original = fields_of<Form_pg_trigger>(row)->tgparentid;
  };
  scan_catalog(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, table, read);
  while (OidIsValid(original)) {
    scan_catalog(TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid,
                 std::exchange(original, InvalidOid), read);
  }
  return record;
}

void each_index(Oid table, Callback<void(HeapTuple, Form_pg_index)> visit) {
  scan_catalog(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, table,
               [&](HeapTuple row) { visit(row, fields_of<Form_pg_index>(row)); });
}

// A whole NameData; null for a column that was dropped, or never was one.
const char* live_name(Oid table, AttrNumber column) {
  HeapTuple row = column > 0 ? SearchSysCacheCopyAttNum(table, column) : nullptr;
  return row != nullptr ? NameStr(fields_of<Form_pg_attribute>(row)->attname) : nullptr;
}

// The present name of a column that has been renamed; null if it was dropped, or there is no
// telling.
const char* new_name(const Record& record, size_t place) {
  const Record::Column& column = record.columns[place];
  if (record.numbers_hold && get_attname(record.table, column.number, true) != nullptr) {
    return live_name(record.table, column.number);
  }
  // That leaves the CLUSTER mark. The user may have moved it, so it must fit all that is known.
  const List* tables = get_rel_relkind(record.table) == RELKIND_PARTITIONED_TABLE
                           ? find_all_inheritors(record.table, NoLock, nullptr)
                           : list_make1_oid(record.table);
  for (const Oid table : Each<Oid>(tables)) {
    const char* name = nullptr;
    each_index(table, [&](HeapTuple, Form_pg_index index) {
      if (!index->indisclustered || std::cmp_less(index->indnkeyatts, record.count)) return;
      // A unique index on just these columns would give each parent one row.
      if (index->indisunique && std::cmp_equal(index->indnkeyatts, record.count)) return;
      for (size_t i = 0; i < record.count; ++i) {
        const AttrNumber known = get_attnum(table, record.columns[i].name);
        if (known != InvalidAttrNumber && known != index->indkey.values[i]) return;
      }
      name = live_name(table, index->indkey.values[place]);
    });
    if (name != nullptr) return name;
  }
  return nullptr;
}

// None, unless all are there.
Columns columns_of(Oid table, const Record& record) {
  Columns columns{};
  for (size_t i = 0; i < record.count; ++i) {
    AttrNumber column = get_attnum(table, record.columns[i].name);
    if (column <= 0) {
      const char* name = new_name(record, i);
      column = name != nullptr ? get_attnum(table, name) : InvalidAttrNumber;
    }
    if (column <= 0) return {};
    columns.add(column);
  }
  return columns;
}

// A generated column is computed after the trigger.
bool trigger_can_read(Oid table, AttrNumber column) {
  HeapTuple row = column > 0 ? SearchSysCacheCopyAttNum(table, column) : nullptr;
  return row != nullptr && fields_of<Form_pg_attribute>(row)->attgenerated == '\0';
}

bool is_btree(Oid index) {
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index));
  return row != nullptr && fields_of<Form_pg_class>(row)->relam == BTREE_AM_OID;
}

// Of the B-trees that begin with the parent's columns: the one with the CLUSTER mark, or else the
// one whose order is simplest.
Layout layout_for(Oid table, const Columns& parent) {
  Layout best{};
  best.parent = parent;
  std::tuple<bool, bool, int, Oid> best_rank;
  each_index(table, [&](HeapTuple row, Form_pg_index index) {
    Columns position{};
    for (const AttrNumber column : std::span(index->indkey.values, index->indnkeyatts)) {
      if (!trigger_can_read(table, column)) break;
      position.add(column);
    }
    if (parent.count == 0 || position.count < parent.count || !index->indisvalid ||
        !std::ranges::equal(parent.all(), position.all().first(parent.count)) ||
        !heap_attisnull(row, Anum_pg_index_indpred, nullptr) || !is_btree(index->indexrelid)) {
      return;
    }
    const bool hidden = std::cmp_less(position.count, index->indnkeyatts);
    const std::tuple rank(!index->indisclustered, hidden, int{index->indnkeyatts},
                          index->indexrelid);
    if (OidIsValid(best.index) && best_rank < rank) return;
    best_rank = rank;
    best.index = index->indexrelid;
    best.position = position;
    best.has_hidden_order = hidden;
  });
  return best;
}

std::optional<Layout> read_clustering(Oid table) {
  const std::optional<Record> record = find_record(table);
  if (!record) return std::nullopt;
  Layout layout = layout_for(table, columns_of(table, *record));
  layout.fillfactor = effective_fillfactor(table, record->fillfactor);
  return layout;
}

Datum names_of(Oid table, const Columns& columns) {
  ArrayBuildState* names = initArrayResult(NAMEOID, CurrentMemoryContext, false);
  for (const AttrNumber column : columns.all()) {
    const char* name = live_name(table, column);
    accumArrayResult(names, PointerGetDatum(name), name == nullptr, NAMEOID, CurrentMemoryContext);
  }
  return makeArrayResult(names, CurrentMemoryContext);
}

using Cache = RelationCache<std::optional<Layout>>;

}  // namespace

void install_clustering_cache() { Cache::install(); }

std::optional<Layout> clustering_of(Relation table) {
  const Oid id = RelationGetRelid(table);
  return Cache::get(id, [&] { return read_clustering(id); });
}

HELLPK_FUNCTION(hellpk_clustering) {
  const Oid table = PG_GETARG_OID(0);
  const std::optional<Record> found = find_record(table);
  const Record record = found.value_or(Record{});
  const Layout layout = layout_for(table, columns_of(table, record));
  const bool has_index = OidIsValid(layout.index);
  const bool no_columns = layout.parent.count == 0;
  Datum values[] = {PointerGetDatum(record.trigger_name),
                    BoolGetDatum(record.table != table),
                    Int32GetDatum(record.fillfactor),
                    names_of(table, layout.parent),
                    ObjectIdGetDatum(layout.index),
                    names_of(table, has_index ? layout.position : layout.parent)};
  bool nulls[] = {!found, !found, record.fillfactor == 0, no_columns, !has_index, no_columns};
  TupleDesc result = nullptr;
  get_call_result_type(fcinfo, nullptr, &result);
  return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(result), values, nulls));
}

HELLPK_FUNCTION(hellpk_index_for) {
  const Oid table = PG_GETARG_OID(0);
  Columns columns{};
  ArrayIterator names = array_create_iterator(PG_GETARG_ARRAYTYPE_P(1), 0, nullptr);
  for (NullableDatum name; array_iterate(names, &name.value, &name.isnull);) {
    if (name.isnull || columns.count == INDEX_MAX_KEYS) PG_RETURN_NULL();
    columns.add(get_attnum(table, NameStr(*DatumGetName(name.value))));
  }
  const Oid index = layout_for(table, columns).index;
  if (!OidIsValid(index)) PG_RETURN_NULL();
  PG_RETURN_OID(index);
}

}  // namespace hellpk::pg

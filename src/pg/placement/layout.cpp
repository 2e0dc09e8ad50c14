#include "pg/placement/layout.h"

#include <xxhash.h>

#include "pg/base/catalog.h"
#include "pg/base/list.h"

extern "C" {
#include <access/reloptions.h>
#include <catalog/pg_type.h>
#include <commands/defrem.h>
#include <common/hashfn.h>
#include <utils/datum.h>
#include <utils/guc.h>
#include <utils/rel.h>
#include <utils/typcache.h>
}

namespace hellpk::pg {

Values values_in(TupleTableSlot* row, const Columns& columns, ValueStorage& storage) {
  for (size_t i = 0; i < columns.count; ++i) {
    storage[i].value = slot_getattr(row, columns.numbers[i], &storage[i].isnull);
  }
  return {storage.data(), columns.count};
}

int effective_fillfactor(Oid table, int recorded) {
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
  if (row == nullptr) return HEAP_DEFAULT_FILLFACTOR;  // not locked, and just dropped
  bool is_null = false;
  const Datum stored = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);
  int fillfactor = fields_of<Form_pg_class>(row)->relispartition ? recorded : 0;
  for (DefElem* option : Each<DefElem*>(is_null ? NIL : untransformRelOptions(stored))) {
    if (strcmp(option->defname, "fillfactor") == 0)
      parse_int(defGetString(option), &fillfactor, 0, nullptr);
  }
  return fillfactor >= HEAP_MIN_FILLFACTOR && fillfactor <= 100 ? fillfactor
                                                                : HEAP_DEFAULT_FILLFACTOR;
}

ParentHash::ParentHash(Relation table, const Layout& layout)
    : ParentHash(table, layout.prefix_of != nullptr ? Columns{} : layout.parent) {
  prefix_of_ = layout.prefix_of;
  if (prefix_of_ != nullptr) count_ = 1;
}

ParentHash::ParentHash(Relation table, const Columns& columns) : count_(columns.count) {
  for (size_t i = 0; i < count_; ++i) {
    const auto* column = TupleDescAttr(RelationGetDescr(table), columns.numbers[i] - 1);
    columns_[i] = {nullptr, column->attcollation, column->attlen, column->attbyval};
    // Values can be equal and differ in their bytes, as 1.0 and 1.00 do, so ask their type. The
    // hash of a bigint folds it to 32 bits, so a type that is passed by value is not asked.
    // Nor is a uuid, which is common and equal only to its own bytes.
    if (column->attbyval || column->atttypid == UUIDOID) continue;
    TypeCacheEntry* type = lookup_type_cache(column->atttypid, TYPECACHE_HASH_EXTENDED_PROC_FINFO);
    if (OidIsValid(type->hash_extended_proc)) columns_[i].hash = &type->hash_extended_proc_finfo;
  }
}

uint64 ParentHash::operator()(Values values) const {
  Assert(values.size() >= count_);
  if (prefix_of_ != nullptr) return values[0].isnull ? 0 : prefix_of_(values[0].value);
  uint64 result = 0;
  for (size_t i = 0; i < count_; ++i) {
    const Column& column = columns_[i];
    const Datum value = values[i].value;
    if (values[i].isnull) {
      result += 0x6a09e667f3bcc908;  // arbitrary
    } else if (column.hash != nullptr) {
      result += FunctionCall2Coll(column.hash, column.collation, value, UInt64GetDatum(0));
    } else if (column.by_value) {
      result += value;
    } else if (column.length > 0) {
      result += XXH3_64bits(DatumGetPointer(value), column.length);
    } else {
      result += datum_image_hash(value, false, column.length);
    }
    result = (result ^ result >> 32) * 0x9e3779b97f4a7c15;
  }
  return result;
}

uint64 ParentHash::operator()(IndexTuple entry, Relation index) const {
  ValueStorage values;
  for (size_t i = 0; i < count_; ++i) {
    values[i].value = index_getattr(entry, i + 1, RelationGetDescr(index), &values[i].isnull);
  }
  return (*this)({values.data(), count_});
}

}  // namespace hellpk::pg

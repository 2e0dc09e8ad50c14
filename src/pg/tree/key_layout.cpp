#include "pg/tree/key_layout.h"

#include "pg/base/allocate.h"

extern "C" {
#include <common/hashfn.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/typcache.h>
}

namespace hellpk::pg::tree {

KeyLayout KeyLayout::of(Relation table, Oid index) {
  KeyLayout layout{};
  for (const AttrNumber number : key_column_numbers(index)) {
    const auto* column = TupleDescAttr(RelationGetDescr(table), number - 1);
    layout.signature = hash_bytes_uint32(layout.signature ^ column->atttypid);
    layout.type_oids[layout.count] = column->atttypid;
    layout.columns[layout.count] = number;
    layout.values[layout.count++] = {column->attlen, column->attbyval};
  }
  return layout;
}

void KeyLayout::put(TupleTableSlot* row, ByteBuffer& out) const {
  for (int i = 0; i < count; ++i) {
    bool is_null = false;
    const Datum value = slot_getattr(row, columns[i], &is_null);
    if (is_null) elog(ERROR, "primary key holds a null value");
    values[i].put(value, out);
  }
}

KeyPrefix KeyLayout::take(ByteReader& in) const {
  auto* key = static_cast<Datum*>(palloc(count * sizeof(Datum)));
  for (int i = 0; i < count; ++i) key[i] = values[i].take(in);
  return {key, static_cast<size_t>(count)};
}

// A primary key always has each column's own collation and its type's default operator class.
KeyOrder::KeyOrder(Relation table, const KeyLayout& layout)
    : columns_(make_array<SortSupportData>(layout.count)) {
  for (int i = 0; i < layout.count; ++i) {
    const auto* column = TupleDescAttr(RelationGetDescr(table), layout.columns[i] - 1);
    columns_[i].ssup_cxt = CurrentMemoryContext;
    columns_[i].ssup_collation = column->attcollation;
    const auto* type = lookup_type_cache(getBaseType(column->atttypid), TYPECACHE_LT_OPR);
    PrepareSortSupportFromOrderingOp(type->lt_opr, &columns_[i]);
  }
}

}  // namespace hellpk::pg::tree

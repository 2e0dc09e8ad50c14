// Stores and orders a table's primary keys.
#pragma once

#include "pg/table/primary_key.h"
#include "pg/tree/stored_value.h"

extern "C" {
#include <executor/tuptable.h>
#include <utils/sortsupport.h>
}

namespace hellpk::pg::tree {

// Where a key lies in the table's rows, and how it is stored. Holds no pointer.
struct KeyLayout {
  static KeyLayout of(Relation table, Oid index);

  // Takes the key from a row of the table.
  void put(TupleTableSlot* row, ByteBuffer& out) const;

  // Allocates in the current memory context.
  KeyPrefix take(ByteReader& in) const;

  Bytes types() const { return {reinterpret_cast<const uint8*>(type_oids), count * sizeof(Oid)}; }

  int count;
  uint32 signature;  // of the columns' types, so that a key is never read as another kind
  Oid type_oids[INDEX_MAX_KEYS];
  AttrNumber columns[INDEX_MAX_KEYS];
  ValueLayout values[INDEX_MAX_KEYS];
};

// The order of the primary key's index.
class KeyOrder {
 public:
  KeyOrder(Relation table, const KeyLayout& layout);

  int compare(KeyPrefix left, KeyPrefix right) const {
    for (size_t i = 0; i < left.size() && i < right.size(); ++i) {
      const int order = ApplySortComparator(left[i], false, right[i], false, &columns_[i]);
      if (order != 0) return order;
    }
    return static_cast<int>(left.size()) - static_cast<int>(right.size());
  }

  // Whether the key lies before an upper bound, which is empty when there is none.
  bool is_below(KeyPrefix key, KeyPrefix upper) const {
    return upper.empty() || compare(key, upper) < 0;
  }

 private:
  std::span<SortSupportData> columns_;
};

}  // namespace hellpk::pg::tree

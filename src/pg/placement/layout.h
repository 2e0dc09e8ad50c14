// How one table's rows are meant to lie: which belong together, and which B-tree finds them.
#pragma once

#include <array>
#include <span>

#include "pg/base/server.h"

extern "C" {
#include <access/itup.h>
#include <executor/tuptable.h>
#include <utils/relcache.h>
}

namespace hellpk::pg {

struct Columns {
  std::array<AttrNumber, INDEX_MAX_KEYS> numbers;
  size_t count;

  std::span<const AttrNumber> all() const { return {numbers.data(), count}; }
  void add(AttrNumber column) { numbers[count++] = column; }
};

// A row's values for some columns. For a B-tree's leading columns, they are a position in it.
using Values = std::span<const NullableDatum>;
using ValueStorage = std::array<NullableDatum, INDEX_MAX_KEYS>;

Values values_in(TupleTableSlot* row, const Columns& columns, ValueStorage& storage);

struct Layout {
  // Rows that are equal in these are siblings.
  Columns parent;

  // A valid B-tree in which siblings are adjacent, or none.
  Oid index;
  // Its leading columns that a BEFORE trigger can read. They begin with `parent`, unless there is
  // a `prefix_of`.
  Columns position;
  // Whether it also sorts by something that the trigger cannot read, such as an expression.
  bool has_hidden_order;
  // Whether a trigger that fires after the placer's may change any of it.
  bool position_may_change;

  // For a B-tree on a key that encodes the parent: that part of a key. A row whose parent column is
  // NULL then has no parent, whereas in a B-tree on the column itself, NULL is one more value.
  uint64 (*prefix_of)(Datum key);

  int fillfactor = 100;

  // How many of the B-tree's columns it takes to find a parent.
  size_t search_columns() const { return prefix_of != nullptr ? 1 : parent.count; }

  // What the fillfactor keeps free on each page.
  size_t reserved_space() const { return BLCKSZ * (100 - fillfactor) / 100; }
};

// A new partition inherits no storage parameter, but it does get its table's trigger. So one with
// no fillfactor of its own takes that which the trigger records, unless that is 0.
int effective_fillfactor(Oid table, int recorded);

// Gives siblings the same number. Two parents that share one by chance are treated as one.
class ParentHash {
 public:
  // For a position, or an entry of the B-tree.
  ParentHash(Relation table, const Layout& layout);
  // For the values of these columns.
  ParentHash(Relation table, const Columns& columns);

  uint64 operator()(Values values) const;
  uint64 operator()(IndexTuple entry, Relation index) const;

 private:
  struct Column {
    FmgrInfo* hash;  // null where the bytes are hashed
    Oid collation;
    int16 length;
    bool by_value;
  };

  uint64 (*prefix_of_)(Datum) = nullptr;
  size_t count_;
  std::array<Column, INDEX_MAX_KEYS> columns_;
};

}  // namespace hellpk::pg

// Reads ranges of a table in key order, through the primary key of each partition.
#pragma once

#include "pg/base/callback.h"
#include "pg/encoding/row_encoder.h"
#include "pg/tree/definition.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace hellpk::pg::tree {

// Valid during the visit only.
struct Row {
  TupleTableSlot* slot;  // with the table's own column numbers, whichever partition it came from
  KeyPrefix key;         // may be toasted
  fingerprint::Sum hash;
};

// Bypasses the executor, whose start-up would cost more than reading a leaf's rows does.
class RowCursor {
 public:
  RowCursor(Relation table, const TableFacts& facts, const KeyLayout& layout, const KeyOrder& order,
            Snapshot snapshot);
  void close();

  // Visits until `visit` returns false, in a memory context that is reset after each row.
  void read(const KeyRange& range, Callback<bool(const Row&)> visit);
  Fingerprint fingerprint_of(const KeyRange& range);

  // About how many indexes a read of a few rows descends.
  int64 overlap() const;

 private:
  struct Partition;

  void open(Partition& partition, Oid relation);
  void find_extent(Partition& partition);
  bool may_hold(const Partition& partition, const KeyRange& range) const;
  void seek(Partition& partition, const KeyRange& range);
  bool advance(Partition& partition, ScanDirection direction);
  fingerprint::Sum hash(TupleTableSlot* slot);

  Relation table_;
  const KeyLayout& layout_;
  const KeyOrder& order_;
  Snapshot snapshot_;
  std::span<Partition> partitions_;
  std::span<Partition*> unfinished_;  // a heap, least key first
  ExprContext* row_context_;
  const RowEncoder* encoder_;
  ByteBuffer encoded_;
  std::span<ExprState*> virtual_columns_;  // by position; empty if the table has none
};

}  // namespace hellpk::pg::tree

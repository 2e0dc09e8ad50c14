// Reads the keys of a heap, a block at a time, while others write to it. It needs no snapshot, so
// VACUUM can use it.
#pragma once

#include <cstdint>

#include "core/filter/kind.h"
#include "pg/prefilter/index/key_hash.h"

extern "C" {
#include <access/htup_details.h>
#include <nodes/execnodes.h>
#include <storage/bufmgr.h>
}

namespace hellpk::pg::prefilter {

// The row in a normal slot of a heap page.
HeapTupleData tuple_at(Relation heap, Page page, BlockNumber block, OffsetNumber offset);

class HeapKeys {
 public:
  static constexpr size_t kMaxPerBlock = MaxHeapTuplesPerPage;

  // Allocates in the current memory context. Call close() when done.
  HeapKeys(Relation heap, Relation index, BufferAccessStrategy strategy);
  void close();

  // Writes an entry for every row version that is not dead, and returns how many. A row counts as
  // within the predicate if that needs one of its TOASTed values, or if the row is not live and the
  // predicate could fail.
  size_t read(BlockNumber block, filter::Entry* entries);

  // Rows deleted before this transaction are passed over.
  uint64_t horizon() const { return horizon_; }
  double live_rows() const { return live_rows_; }

 private:
  struct Version {
    OffsetNumber offset;
    bool live;
  };

  size_t copy_block(BlockNumber block, Version* versions);
  bool is_outside_predicate(HeapTuple tuple);
  std::optional<uint64_t> hash_values(Datum* values);

  Relation heap_;
  BufferAccessStrategy strategy_;
  std::array<AttrNumber, kMaxColumns> columns_{};
  KeyTypes key_;
  uint64_t horizon_;
  bool harmless_;
  double live_rows_ = 0;
  EState* estate_;
  ExprContext* context_;
  ExprState* predicate_;
  Bitmapset* predicate_columns_ = nullptr;
  PGAlignedBlock copy_;
};

}  // namespace hellpk::pg::prefilter

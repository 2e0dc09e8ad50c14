// Reads the keys of a heap, a block at a time, while others write to it. It needs no snapshot and
// runs no code but the server's, so VACUUM can use it.
#pragma once

#include <cstdint>

#include "core/filter/kind.h"
#include "pg/prefilter/key_hash.h"

extern "C" {
#include <access/htup_details.h>
#include <nodes/execnodes.h>
#include <storage/bufmgr.h>
}

namespace hellpk::pg::prefilter {

class HeapKeys {
 public:
  static constexpr size_t kMaxPerBlock = MaxHeapTuplesPerPage;

  // Allocates in the current memory context. Call close() when done.
  HeapKeys(Relation heap, Relation index, BufferAccessStrategy strategy);
  void close();

  // Writes an entry for every row version that is not dead, and returns how many. Of a partial
  // index's rows it may return more than the predicate allows.
  size_t read(BlockNumber block, filter::Entry* entries);

  // Rows deleted before this transaction are passed over.
  uint64_t horizon() const { return horizon_; }
  double live_rows() const { return live_rows_; }

 private:
  size_t copy_block(BlockNumber block, OffsetNumber* offsets);
  bool is_outside_predicate(HeapTuple tuple);
  bool hash_value(Datum value, uint64_t& hash);

  Relation heap_;
  BufferAccessStrategy strategy_;
  AttrNumber column_;
  KeyType type_;
  uint64_t horizon_;
  double live_rows_ = 0;
  ExprState* predicate_ = nullptr;
  ExprContext* context_;
  PGAlignedBlock copy_;
};

}  // namespace hellpk::pg::prefilter

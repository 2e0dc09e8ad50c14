// The keys that a transaction has changed in one table and not yet written to the store.
#pragma once

#include "pg/tree/store.h"

namespace hellpk::pg::tree {

// A stored batch is a KeyLayout's signature, then keys.
inline constexpr size_t kBatchHeaderSize = sizeof(uint32);

void write_log_row(Oid table, int64 slot, Bytes bytes);

// Each subtransaction has a batch of its own, and only the current one's may be written: its
// rollback would take the keys of an outer one with it.
class KeyBatches {
 public:
  explicit KeyBatches(Oid table) : table_(table) {}

  // Writes the batch if that fills it.
  void add(uint32 signature, Bytes key);
  void write_current();
  void drop_current();
  void visit(Callback<void(Bytes)> visit) const;

 private:
  struct Batch {
    Batch* outer;
    SubTransactionId owner;
    ByteBuffer keys;
  };

  bool has_current() const;

  Oid table_;
  Batch* innermost_ = nullptr;  // in TopTransactionContext
};

}  // namespace hellpk::pg::tree

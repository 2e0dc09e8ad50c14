#include "pg/tree/key_batches.h"

#include "pg/base/allocate.h"

extern "C" {
#include <access/xact.h>
#include <utils/memutils.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::tree {

void write_log_row(Oid table, int64 slot, Bytes bytes) {
  Assert(slot < kHeaderSlot);
  // Toasting needs a snapshot, and there is none during commit.
  PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
  Store store(table, nullptr, RowExclusiveLock);
  store.insert(slot, bytes);
  store.close();
  PopActiveSnapshot();
}

bool KeyBatches::has_current() const {
  return innermost_ != nullptr && innermost_->owner == GetCurrentSubTransactionId();
}

void KeyBatches::add(uint32 signature, Bytes key) {
  constexpr size_t kBatchSize = 1900;  // just under the size at which a row would be toasted
  if (has_current() && boost::endian::load_big_u32(innermost_->keys.bytes().data()) != signature) {
    write_current();
  }
  if (!has_current()) {
    innermost_ = in_context(TopTransactionContext, [&] {
      return make<Batch>(innermost_, GetCurrentSubTransactionId(), ByteBuffer());
    });
    innermost_->keys.put_big_endian(signature);
  }
  innermost_->keys.put(key);
  if (innermost_->keys.size() >= kBatchSize) write_current();
}

void KeyBatches::write_current() {
  // The extension may have been dropped since.
  if (has_current() && OidIsValid(own_objects().tree_store)) {
    write_log_row(table_, kLogSlot, innermost_->keys.bytes());
  }
  drop_current();
}

void KeyBatches::drop_current() {
  if (!has_current()) return;
  innermost_->keys.release();
  pfree(std::exchange(innermost_, innermost_->outer));
}

void KeyBatches::visit(Callback<void(Bytes)> visit) const {
  for (const Batch* batch = innermost_; batch != nullptr; batch = batch->outer) {
    visit(batch->keys.bytes());
  }
}

}  // namespace hellpk::pg::tree

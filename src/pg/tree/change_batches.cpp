#include "pg/tree/change_batches.h"

#include "pg/base/allocate.h"

extern "C" {
#include <access/xact.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::tree {
namespace {

constexpr size_t kBatchSize = 1950;  // four to a page

// A change is these flags, its relation if that is not the last one's, its key, and the low half of
// its difference. The high half of a difference between two hashes is all zeros or all ones.
enum Flags : uint8 { kRemoves = 1, kAdds = 2, kIsHashed = 4, kIsNegative = 8, kNamesRelation = 16 };

}  // namespace

bool read_batch(Bytes batch, const KeyLayout& layout, uint64 hashing,
                Callback<void(Oid, const Change&)> visit) {
  ByteReader in{batch};
  if (boost::endian::load_big_u32(in.take(sizeof(uint32)).data()) != layout.signature) return false;
  const bool is_hashed_alike = in.take_word() == hashing;
  Oid relation = InvalidOid;
  while (!in.rest.empty()) {
    const uint8 flags = in.take(1)[0];
    if ((flags & kNamesRelation) != 0) relation = boost::endian::load_big_u32(in.take(4).data());
    Change change{layout.take(in), {}, (flags & kIsHashed) != 0 && is_hashed_alike};
    change.difference.count = int{(flags & kAdds) != 0} - int{(flags & kRemoves) != 0};
    if ((flags & kIsHashed) != 0) {
      const uint64 high = (flags & kIsNegative) != 0 ? ~uint64{0} : 0;
      change.difference.sum.words = {in.take_word(), in.take_word(), high, high};
    }
    visit(relation, change);
  }
  return true;
}

bool ChangeBatches::has_current() const {
  return innermost_ != nullptr && innermost_->owner == GetCurrentSubTransactionId();
}

void ChangeBatches::add(const BatchHeading& heading, const RowChange& change) {
  if (has_current() &&
      (innermost_->heading != heading || innermost_->written_in != InvalidSubTransactionId)) {
    write_current();
  }
  if (!has_current()) {
    innermost_ = in_context(TopTransactionContext, [&] {
      return make<Batch>(innermost_, GetCurrentSubTransactionId(), heading, ByteBuffer());
    });
    innermost_->bytes.put_big_endian(heading.key_signature);
    innermost_->bytes.put_big_endian(heading.hashing);
    hashing_ = heading.hashing;
  }
  ByteBuffer& out = innermost_->bytes;
  out.reserve(1 + sizeof(Oid) + change.key.size() +
              2 * sizeof(uint64));  // so that none is half put
  const bool names_relation =
      std::exchange(innermost_->relation, change.relation) != change.relation;
  const auto& words = change.difference.words;
  *out.extend(1) = (change.removes ? kRemoves : 0) | (change.adds ? kAdds : 0) |
                   (change.is_hashed ? kIsHashed : 0) | (words[3] != 0 ? kIsNegative : 0) |
                   (names_relation ? kNamesRelation : 0);
  if (names_relation) out.put_big_endian(change.relation);
  out.put(change.key);
  if (change.is_hashed) {
    out.put_big_endian(words[0]);
    out.put_big_endian(words[1]);
  }
  if (out.size() >= kBatchSize) write_current();
}

// A tree with no store is not built, and its first build will see these changes.
void ChangeBatches::write(Kind kind, Bytes bytes) {
  patience_ = 1;
  const std::optional<Store> store = Store::find(trigger_);
  if (!store) return;
  const Briefing briefing = append_to_log(*store, kind, bytes);
  if (!has_written_to(briefing.log)) first_written_in_[briefing.log] = GetCurrentSubTransactionId();
  // Otherwise the columns have changed, and the tree is out of use until it is rebuilt.
  if (briefing.hashing == hashing_) patience_ = briefing.size_class;
}

void ChangeBatches::write(Batch& batch) {
  if (batch.written_in != InvalidSubTransactionId) return;
  write(Kind::kChanges, batch.bytes.bytes());
  batch.written_in = GetCurrentSubTransactionId();
}

void ChangeBatches::write_current() {
  if (!has_current()) return;
  write(*innermost_);
  drop_innermost();
}

void ChangeBatches::write_all() {
  for (Batch* batch = innermost_; batch != nullptr; batch = batch->outer) write(*batch);
}

// Subtransactions are numbered as they begin, so those from this one on lie within it.
void ChangeBatches::roll_back(SubTransactionId subtransaction) {
  while (innermost_ != nullptr && innermost_->owner >= subtransaction) drop_innermost();
  for (SubTransactionId& first : first_written_in_) {
    if (first >= subtransaction) first = InvalidSubTransactionId;
  }
  for (Batch* batch = innermost_; batch != nullptr; batch = batch->outer) {
    if (batch->written_in >= subtransaction) batch->written_in = InvalidSubTransactionId;
  }
}

void ChangeBatches::drop_innermost() {
  innermost_->bytes.release();
  pfree(std::exchange(innermost_, innermost_->outer));
}

void ChangeBatches::visit_unwritten(Callback<void(Bytes)> visit) const {
  for (const Batch* batch = innermost_; batch != nullptr; batch = batch->outer) {
    if (batch->written_in == InvalidSubTransactionId) visit(batch->bytes.bytes());
  }
}

}  // namespace hellpk::pg::tree

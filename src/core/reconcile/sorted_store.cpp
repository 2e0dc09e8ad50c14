#include "core/reconcile/sorted_store.h"

#include <algorithm>

#include "core/reconcile/record.h"

namespace hellpk::reconcile {
namespace {

// The items take at least this many times the bytes of their index.
constexpr uint64_t kLeastSparseness = 16;

}  // namespace

std::optional<std::string_view> SortedStore::finish() {
  const uint64_t sparseness =
      std::max(kLeastSparseness, sorter_.bytes() / workspace_.index_budget() + 1);
  sorter_.finish();
  checkpoints_.reserve(sorter_.bytes() / sparseness / sizeof(Checkpoint));

  std::optional<std::string_view> repeated;
  std::optional<std::string_view> previous_key;  // lies in the spool's unsealed chunk
  uint64_t unindexed_bytes = 0;
  DigestTotal digests;
  while (const std::optional<Item> item = sorter_.next()) {
    if (item->key == previous_key) {
      if (!repeated) repeated = repeated_key_.assign(item->key);
      continue;
    }
    const std::string_view record = record_of(*item);
    previous_key = read_record(spool_.append(record), 0).key;

    if (unindexed_bytes >= sparseness * (sizeof(Checkpoint) + item->key.size())) {
      const Position at{digests.total(), static_cast<uint32_t>(checkpoints_.size() + 1),
                        spool_.sealed_chunks(),
                        static_cast<uint32_t>(spool_.unsealed_bytes() - record.size())};
      checkpoints_.push_back(
          {at, static_cast<uint32_t>(item->key.size()), checkpoint_keys_.size()});
      checkpoint_keys_.append(item->key);
      unindexed_bytes = 0;
    }
    unindexed_bytes += record.size();
    digests.add(item->digest);
  }
  spool_.seal();
  sorter_.clear();
  end_.before = digests.total();
  end_.checkpoint = checkpoints_.size();
  return repeated;
}

void SortedStore::clear() {
  sorter_.clear();
  spool_.clear();
  end_ = {};
  checkpoints_.clear();
  checkpoint_keys_.clear();
  for (CachedChunk& cached : cache_) cached.chunk = UINT32_MAX;
}

// The last checkpoint beyond `from` that is passed, or else `from`. A position's `checkpoint` is
// the first one beyond it.
template <typename Predicate>
ItemStore::Position SortedStore::leap(const Position& from, Predicate is_passed) const {
  const auto first = checkpoints_.begin() + from.checkpoint;
  if (first == checkpoints_.end() || !is_passed(*first)) return from;
  return (std::partition_point(first + 1, checkpoints_.end(), is_passed) - 1)->at;
}

std::string_view SortedStore::load(uint32_t chunk) {
  CachedChunk& cached = cache_[chunk % cache_.size()];
  if (cached.chunk != chunk) {
    cached.chunk = UINT32_MAX;  // a read that fails may have overwritten part of the buffer
    cached.bytes = spool_.load(chunk, cached.buffer);
    cached.chunk = chunk;
  }
  return cached.bytes;
}

Item SortedStore::peek(const Position& at) {
  return read_record(load(at.chunk).data() + at.offset, digest_size_);
}

void SortedStore::step(Position& at, const Item& item) {
  ++at.before.count;
  at.offset += record_size(item);
  if (at.offset == load(at.chunk).size()) {
    ++at.chunk;
    at.offset = 0;
  }
  if (at.checkpoint < checkpoints_.size() && checkpoints_[at.checkpoint].at.rank() == at.rank()) {
    ++at.checkpoint;
  }
}

ItemStore::Position SortedStore::seek(const Position& from, std::string_view key) {
  Position at = leap(from, [&](const Checkpoint& checkpoint) { return key_of(checkpoint) <= key; });
  DigestTotal passed;
  while (at.rank() < end_.rank()) {
    const Item item = peek(at);
    if (item.key >= key) break;
    passed.add(item.digest);
    step(at, item);
  }
  at.before.sum += passed.total().sum;
  return at;
}

Item SortedStore::next(Position& at, const Position& /*to*/) {
  const Item item = peek(at);
  step(at, item);
  return item;
}

Cut<ItemStore::Position> SortedStore::cut(const Position& from, const Position& to, uint64_t rank) {
  Position at =
      leap(from, [&](const Checkpoint& checkpoint) { return checkpoint.at.rank() < rank; });
  DigestTotal passed;
  Item before;
  while (at.rank() < rank) {
    before = next(at, to);
    passed.add(before.digest);
  }
  at.before.sum += passed.total().sum;
  return {at, before.key, peek(at).key};
}

}  // namespace hellpk::reconcile

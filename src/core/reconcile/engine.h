// Range-based set reconciliation (Aljoscha Meyer, 2022): compare a range's fingerprint; where it
// differs, split the range; where it is small, list it.
//
// The storage brings the ordering and the monoid, and the encoding brings the bytes.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory_resource>
#include <string>

#include "core/reconcile/item.h"

namespace hellpk::reconcile {

// A place to split a range, with the keys on either side. `before` may be left empty.
template <typename Position>
struct Cut {
  Position at;
  std::string_view before;
  std::string_view after;
};

// An ordered set. A Position lies between two items, and its rank counts those before it. Keys
// and items that a storage hands out last until its next call.
template <typename S>
concept Storage = requires(S& storage, typename S::Position at, std::string_view key) {
  { at.rank() } -> std::same_as<uint64_t>;
  { storage.begin() } -> std::same_as<typename S::Position>;
  { storage.end() } -> std::same_as<typename S::Position>;
  // Whether a peer's key has a place in the ordering. No other is compared or sought.
  { storage.can_order(key) } -> std::same_as<bool>;
  { storage.compare(key, key) } -> std::same_as<int>;
  // The position before the first item from `at` on that is not less than the key.
  { storage.seek(at, key) } -> std::same_as<typename S::Position>;
  // The item after the first position, which steps over it and is then good only for next() and
  // rank(). Reading will end at the second.
  { storage.next(at, at) } -> std::same_as<Item>;
  // The monoid's product over the items between two positions.
  storage.summarize(at, at);
  // A cut strictly between two positions, at the given rank, or near it if that is much cheaper.
  { storage.cut(at, at, uint64_t{}) } -> std::same_as<Cut<typename S::Position>>;
};

// Judges the peer's ranges and writes ours.
template <typename E, typename S>
concept Encoding = requires(E& encoding, S& storage, typename S::Position at, Range range) {
  { encoding.matches(range, storage.summarize(at, at)) } -> std::same_as<bool>;
  // Notes how the listed items differ from ours. The bound is the range's lower one.
  { encoding.compare_list(range, range.upper, storage, at, at) } -> std::same_as<Fault>;
  // Into how many parts to split so many items. One means to list them.
  { encoding.parts(uint64_t{}) } -> std::same_as<uint64_t>;
  { encoding.separator(range.payload, range.payload) } -> std::same_as<std::string_view>;
  encoding.write_skip(range.upper);
  encoding.write_fingerprint(range.upper, storage.summarize(at, at));
  encoding.add_to_list(Item{});
  encoding.write_list(range.upper);
  // The argument tells whether the peer asked for this list.
  { encoding.list_is_full(true) } -> std::same_as<bool>;
  // If not, the initiator's empty list only asks for the responder's.
  { E::kInitiatorLists } -> std::convertible_to<bool>;
  // If so, a reply can fill up, and there are keep(), fits() and drop() for what was last written.
  { E::kBounded } -> std::convertible_to<bool>;
};

// Answers one message's ranges, a range at a time.
template <typename S, typename E>
class Engine {
 public:
  using Position = typename S::Position;

  Engine(E& encoding, std::pmr::memory_resource* memory)
      : encoding_(encoding), lower_(memory), list_end_(memory) {}

  // Comes before each message.
  void start(S& storage, bool initiator) {
    static_assert(Storage<S> && Encoding<E, S>);
    storage_ = &storage;
    initiator_ = initiator;
    from_ = written_ = storage.begin();
    lower_.clear();
    at_infinity_ = skipping_ = full_ = false;
  }

  void initiate() { split(storage_->begin(), storage_->end(), kInfinity); }

  // Once the reply is full, the rest of the message is left unanswered.
  bool full() const { return full_; }

  Fault answer(const Range& range) {
    if (!follows(range.upper)) return Fault::kOutOfOrder;
    Position to = range.upper.infinite ? storage_->end() : storage_->seek(from_, range.upper.key);

    if (range.mode == Mode::kList && !initiator_) {
      write_pending_skip();
      written_ = to = list(from_, to, range.upper, true);
      if constexpr (E::kBounded) encoding_.keep();
    } else if (range.mode == Mode::kList) {
      const Fault fault = encoding_.compare_list(range, lower(), *storage_, from_, to);
      if (fault != Fault::kNone) return fault;
      skipping_ = true;
    } else if (range.mode == Mode::kSkip ||
               encoding_.matches(range, storage_->summarize(from_, to))) {
      skipping_ = true;
    } else {
      write_pending_skip();
      split(from_, to, range.upper);
    }
    if constexpr (E::kBounded) keep_or_close(range, to);

    from_ = to;
    lower_.assign(range.upper.key);
    at_infinity_ = range.upper.infinite;
    return Fault::kNone;
  }

 private:
  Bound lower() const { return {lower_, at_infinity_}; }

  bool follows(const Bound& upper) {
    if (upper.infinite) return true;
    if (at_infinity_ || !storage_->can_order(upper.key)) return false;
    return lower_.empty() || storage_->compare(lower_, upper.key) <= 0;
  }

  // Adjacent skips merge, and a final one is left out.
  void write_pending_skip() {
    if (skipping_) encoding_.write_skip(lower());
    skipping_ = false;
  }

  void split(const Position& from, const Position& to, const Bound& upper) {
    const uint64_t count = to.rank() - from.rank();
    const uint64_t parts = encoding_.parts(count);
    if (parts > 1) {
      Position start = from;
      uint64_t rank = from.rank();
      for (uint64_t part = 0; part + 1 < parts; ++part) {
        rank += count / parts + (part < count % parts ? 1 : 0);
        if (rank <= start.rank()) continue;  // the last cut overshot
        const Cut<Position> cut = storage_->cut(start, to, rank);
        encoding_.write_fingerprint({encoding_.separator(cut.before, cut.after)},
                                    storage_->summarize(start, cut.at));
        start = cut.at;
      }
      encoding_.write_fingerprint(upper, storage_->summarize(start, to));
    } else if (initiator_ && !E::kInitiatorLists) {
      encoding_.write_list(upper);
    } else {
      list(from, to, upper, false);
    }
  }

  // Returns where the list ended, which is short of `to` if it filled the reply.
  Position list(const Position& from, const Position& to, const Bound& upper, bool requested) {
    for (Position at = from; at.rank() < to.rank();) {
      const Item item = storage_->next(at, to);
      if (encoding_.list_is_full(requested)) {
        encoding_.write_list({item.key});
        if (E::kBounded) return storage_->seek(from, list_end_.assign(item.key));
      }
      encoding_.add_to_list(item);
    }
    encoding_.write_list(upper);
    return to;
  }

  // A full reply ends with one fingerprint that stands for all the rest.
  void keep_or_close(const Range& range, const Position& to) {
    if (encoding_.fits()) {
      encoding_.keep();
      if (!skipping_) written_ = to;
      return;
    }
    encoding_.drop();
    // The closing fingerprint starts after the dropped range, yet the peer reads it as covering
    // that range too. If the peer has nothing there the two would match, and our items there would
    // go unreported. In that case the fingerprint includes the range.
    const bool would_match = range.mode == Mode::kFingerprint && range.upper.infinite &&
                             written_.rank() == from_.rank() &&
                             encoding_.matches(range, storage_->summarize(to, to));
    encoding_.write_fingerprint(kInfinity,
                                storage_->summarize(would_match ? from_ : to, storage_->end()));
    full_ = true;
  }

  E& encoding_;
  S* storage_ = nullptr;
  bool initiator_ = false;
  Position from_{};     // where the next range begins
  Position written_{};  // where the reply so far ends
  std::pmr::string lower_;
  std::pmr::string list_end_;
  bool at_infinity_ = false;
  bool skipping_ = false;
  bool full_ = false;
};

}  // namespace hellpk::reconcile

#include "core/reconcile/native/encoding.h"

#include <algorithm>

namespace hellpk::reconcile {
namespace {

constexpr int kModeBits = 2;
// A list stops taking items at kMaxKeySize bytes, so this allows for one more.
constexpr size_t kMaxListSize = 2 * kMaxKeySize + 64;

// A key is sent as what it shares with the key before it, and the rest.
struct KeyDelta {
  size_t shared = 0;
  std::string_view rest;

  void apply_to(Buffer& key) const { key.replace(shared, Buffer::npos, rest); }
};

KeyDelta delta_from(std::string_view previous, std::string_view key) {
  const size_t shared = common_prefix(previous, key);
  return {shared, key.substr(shared)};
}

void put_delta(Buffer& out, const KeyDelta& delta, uint64_t head) {
  put_vlq(out, head);
  put_vlq(out, delta.shared);
  out.append(delta.rest);
}

KeyDelta read_delta(WireReader& reader, uint64_t rest_size, size_t previous_size) {
  const size_t shared = reader.vlq(previous_size);
  const bool fits = rest_size <= kMaxKeySize - shared && shared + rest_size > 0;
  if (!fits) reader.fail(Fault::kMalformed);
  return {shared, reader.bytes(rest_size)};
}

}  // namespace

void put_native_fingerprint(Buffer& out, const Fingerprint& fingerprint, size_t check_size) {
  put_vlq(out, fingerprint.count);
  out.append(low_bytes(fingerprint.sum.to_little_endian(), check_size));
}

std::string_view read_native_fingerprint(WireReader& reader, size_t check_size) {
  const std::string_view start = reader.rest();
  reader.vlq();
  reader.bytes(check_size);
  return start.substr(0, start.size() - reader.rest().size());
}

Range read_native_range(WireReader& reader, Buffer& key, size_t check_size) {
  const uint64_t head = reader.vlq();
  Range range{.upper = kInfinity, .mode = static_cast<Mode>(head % (1 << kModeBits)), .payload{}};
  const bool finite = head >> kModeBits != 0;
  const KeyDelta delta =
      finite ? read_delta(reader, (head >> kModeBits) - 1, key.size()) : KeyDelta{};
  if (range.mode == Mode::kFingerprint) {
    range.payload = read_native_fingerprint(reader, check_size);
  } else if (range.mode == Mode::kList) {
    range.payload = reader.bytes(reader.vlq(kMaxListSize));
  } else if (range.mode != Mode::kSkip) {
    reader.fail(Fault::kMalformed);
  }
  if (reader.ok()) delta.apply_to(key);
  if (finite) range.upper = {key};
  return range;
}

void NativeEncoding::start_pass() {
  last_bound_.clear();
  items_compared_ = 0;
  has_written_ = has_reached_infinity_ = false;
}

bool NativeEncoding::matches(const Range& range, const Fingerprint& ours) {
  scratch_.clear();
  put_native_fingerprint(scratch_, ours, options_.check_size());
  return range.payload == scratch_;
}

// Each listed key must lie in the range by our ordering too. That is what shows up two orderings
// that disagree: a row which they put in different ranges is sure to be listed in the wrong one.
Fault NativeEncoding::compare_list(const Range& range, const Bound& lower, ItemStore& store,
                                   ItemStore::Position at, const ItemStore::Position& to) {
  bool holds_ours = false;
  const auto take_ours = [&] {
    holds_ours = at.rank() < to.rank();
    if (!holds_ours) return;
    const Item item = store.next(at, to);
    our_key_ = item.key;
    our_digest_ = item.digest.substr(0, options_.check_size());
  };
  const auto pass_ours = [&] {
    differences_.add(our_key_, Difference::kOnlyOurs);
    take_ours();
  };

  take_ours();
  their_key_.clear();
  for (WireReader reader(range.payload); !reader.rest().empty(); ++items_compared_) {
    their_previous_key_ = their_key_;
    const uint64_t rest_size = reader.vlq();
    const KeyDelta delta = read_delta(reader, rest_size, their_key_.size());
    const std::string_view digest = reader.bytes(options_.check_size());
    if (!reader.ok()) return Fault::kMalformed;
    delta.apply_to(their_key_);

    const bool in_place = store.can_order(their_key_) &&
                          (their_previous_key_.empty()
                               ? lower.key.empty() || store.compare(lower.key, their_key_) <= 0
                               : store.compare(their_previous_key_, their_key_) < 0) &&
                          (range.upper.infinite || store.compare(their_key_, range.upper.key) < 0);
    if (!in_place) return Fault::kOutOfOrder;

    while (holds_ours && our_key_ != their_key_ && store.compare(our_key_, their_key_) <= 0) {
      pass_ours();
    }
    if (holds_ours && our_key_ == their_key_) {
      if (our_digest_ != digest) differences_.add(our_key_, Difference::kChanged);
      take_ours();
    } else {
      differences_.add(their_key_, Difference::kOnlyTheirs);
    }
  }
  while (holds_ours) pass_ours();
  return Fault::kNone;
}

// Parts far below the threshold would cost more in fingerprints than they save in items.
uint64_t NativeEncoding::parts(uint64_t count) const {
  if (count <= options_.threshold) return 1;
  return std::min<uint64_t>({options_.branching, 2 * count / options_.threshold, count});
}

std::string_view NativeEncoding::separator(std::string_view before, std::string_view after) const {
  if (whole_bounds_ || before.empty()) return after;
  return after.substr(0, common_prefix(before, after) + 1);
}

void NativeEncoding::begin_range(const Bound& upper, Mode mode) {
  scratch_.clear();
  has_written_ = true;
  has_reached_infinity_ = upper.infinite;
  if (upper.infinite) {
    put_vlq(scratch_, static_cast<uint64_t>(mode));
    return;
  }
  const KeyDelta delta = delta_from(last_bound_, upper.key);
  put_delta(scratch_, delta, (delta.rest.size() + 1) << kModeBits | static_cast<uint64_t>(mode));
  last_bound_ = upper.key;
}

void NativeEncoding::write_skip(const Bound& upper) {
  begin_range(upper, Mode::kSkip);
  out_.push(scratch_);
}

void NativeEncoding::write_fingerprint(const Bound& upper, const Fingerprint& fingerprint) {
  begin_range(upper, Mode::kFingerprint);
  put_native_fingerprint(scratch_, fingerprint, options_.check_size());
  out_.push(scratch_);
}

void NativeEncoding::add_to_list(const Item& item) {
  const KeyDelta delta = delta_from(last_listed_, item.key);
  put_delta(list_, delta, delta.rest.size());
  list_.append(item.digest.substr(0, options_.check_size()));
  last_listed_ = item.key;
}

void NativeEncoding::write_list(const Bound& upper) {
  begin_range(upper, Mode::kList);
  put_vlq(scratch_, list_.size());
  out_.push(scratch_.append(list_));
  list_.clear();
  last_listed_.clear();
}

}  // namespace hellpk::reconcile

#include "core/reconcile/negentropy/negentropy.h"

#include <algorithm>

namespace hellpk::reconcile {
namespace {

constexpr char kVersion = 0x61;
constexpr size_t kTimestampSize = 8;
constexpr size_t kFingerprintSize = 16;
constexpr size_t kFrameMargin = 200;
constexpr uint64_t kInfiniteTimestamp = UINT64_MAX;

// The first open range shrinks every round, and no set has 2^64 items. So a peer that settles
// nothing in this many rounds never will.
constexpr uint32_t kMaxRoundsWithoutProgress = 64;

// `key` takes the bound's bytes. A prefix parts the items just as it would if padded with zeros.
Range read_range(WireReader& reader, uint64_t& timestamp, Buffer& key) {
  const uint64_t code = reader.vlq();
  if (code == 0 || timestamp == kInfiniteTimestamp) {
    timestamp = kInfiniteTimestamp;
  } else if (__builtin_add_overflow(timestamp, code - 1, &timestamp)) {
    reader.fail(Fault::kMalformed);
  }
  key.clear();
  put_big_endian(key, timestamp, kTimestampSize);
  key.append(reader.bytes(reader.vlq(kNegentropyIdSize)));

  Range range{timestamp == kInfiniteTimestamp ? kInfinity : Bound{key},
              static_cast<Mode>(reader.vlq(static_cast<int>(Mode::kList))),
              {}};
  if (range.mode == Mode::kFingerprint) {
    range.payload = reader.bytes(kFingerprintSize);
  } else if (range.mode == Mode::kList) {
    range.payload = reader.bytes(reader.vlq(UINT32_MAX) * kNegentropyIdSize);
  }
  return range;
}

}  // namespace

Item negentropy_item(uint64_t timestamp, std::string_view id, Buffer& key) {
  key.clear();
  put_big_endian(key, timestamp, kTimestampSize);
  return {key.append(id), id};
}

NegentropyEncoding::NegentropyEncoding(Workspace& workspace, Sha256 sha256, size_t frame_limit,
                                       Buffer& out, Differences& differences)
    : sha256_(sha256),
      frame_limit_(frame_limit),
      out_(out),
      differences_(differences),
      scratch_(workspace.memory()),
      list_(workspace.memory()),
      their_ids_(workspace.memory()) {}

void NegentropyEncoding::start_message() {
  out_.assign(1, kVersion);
  keep();
  last_timestamp_ = 0;
}

bool NegentropyEncoding::is_full(size_t size) const {
  return frame_limit_ != 0 && size > frame_limit_ - kFrameMargin;
}

DigestBytes NegentropyEncoding::hash(const Fingerprint& fingerprint) {
  scratch_.assign(low_bytes(fingerprint.sum.to_little_endian(), kNegentropyIdSize));
  put_vlq(scratch_, fingerprint.count);
  return sha256_(scratch_);
}

bool NegentropyEncoding::matches(const Range& range, const Fingerprint& ours) {
  return range.payload == low_bytes(hash(ours), kFingerprintSize);
}

Fault NegentropyEncoding::compare_list(const Range& range, const Bound& /*lower*/, ItemStore& store,
                                       ItemStore::Position at, const ItemStore::Position& to) {
  const auto id_of = [](const TheirId& id) {
    return std::string_view(id.bytes, kNegentropyIdSize);
  };
  const auto note = [&](std::string_view id, Difference difference) {
    differences_.add(id, difference);
    ++differences_found_;
  };
  their_ids_.clear();
  their_ids_.reserve(range.payload.size() / kNegentropyIdSize);
  for (size_t offset = 0; offset < range.payload.size(); offset += kNegentropyIdSize) {
    their_ids_.push_back({range.payload.data() + offset, false});
  }
  std::ranges::sort(their_ids_, {}, id_of);
  const auto same = [&](const auto& a, const auto& b) { return id_of(a) == id_of(b); };
  their_ids_.erase(std::unique(their_ids_.begin(), their_ids_.end(), same), their_ids_.end());

  while (at.rank() < to.rank()) {
    const std::string_view ours = store.next(at, to).digest;
    const auto theirs = std::ranges::lower_bound(their_ids_, ours, {}, id_of);
    if (theirs != their_ids_.end() && id_of(*theirs) == ours) {
      theirs->is_ours_too = true;
    } else {
      note(ours, Difference::kOnlyOurs);
    }
  }
  for (const TheirId& theirs : their_ids_) {
    if (!theirs.is_ours_too) note(id_of(theirs), Difference::kOnlyTheirs);
  }
  return Fault::kNone;
}

std::string_view NegentropyEncoding::separator(std::string_view before, std::string_view after) {
  return after.substr(0, std::max(kTimestampSize, common_prefix(before, after) + 1));
}

void NegentropyEncoding::begin_range(const Bound& upper, Mode mode) {
  if (upper.infinite) {
    out_.append(2, '\0');
  } else {
    const uint64_t timestamp = from_big_endian(upper.key.substr(0, kTimestampSize));
    put_vlq(out_, timestamp - last_timestamp_ + 1);
    put_vlq(out_, upper.key.size() - kTimestampSize);
    out_.append(upper.key.substr(kTimestampSize));
    last_timestamp_ = timestamp;
  }
  put_vlq(out_, static_cast<uint64_t>(mode));
}

void NegentropyEncoding::write_fingerprint(const Bound& upper, const Fingerprint& fingerprint) {
  begin_range(upper, Mode::kFingerprint);
  out_.append(low_bytes(hash(fingerprint), kFingerprintSize));
}

void NegentropyEncoding::write_list(const Bound& upper) {
  begin_range(upper, Mode::kList);
  put_vlq(out_, list_.size() / kNegentropyIdSize);
  out_.append(list_);
  list_.clear();
}

void NegentropyConversation::initiate() {
  become_initiator();
  settled_bound_.clear();
  settled_items_ = encoding_.differences_found();
  rounds_without_progress_ = 0;
  encoding_.start_message();
  engine_.start(store_, true);
  engine_.initiate();
}

// Goes on while `visit` returns true.
template <typename Visit>
Fault NegentropyConversation::for_each_range(std::string_view ranges, Visit visit) {
  uint64_t timestamp = 0;
  for (WireReader reader(ranges); !reader.rest().empty();) {
    workspace_.poll();
    const Range range = read_range(reader, timestamp, bound_);
    if (!reader.ok()) return reader.fault();
    if (!visit(range)) break;
  }
  return Fault::kNone;
}

Fault NegentropyConversation::check(std::string_view ranges) {
  bool ascending = true;
  previous_bound_.clear();
  const Fault fault = for_each_range(ranges, [&](const Range& range) {
    ascending = range.upper.infinite || previous_bound_ <= bound_;
    previous_bound_ = bound_;
    return ascending;
  });
  return ascending ? fault : Fault::kOutOfOrder;
}

Fault NegentropyConversation::respond(std::string_view message) {
  if (is_done()) return Fault::kOutOfTurn;
  if (rounds_without_progress_ > kMaxRoundsWithoutProgress) return Fault::kEndless;
  if (message.empty()) return Fault::kTruncated;
  if ((message.front() & 0xf0) != (kVersion & 0xf0)) return Fault::kMalformed;
  encoding_.start_message();
  if (message.front() != kVersion) return is_initiator() ? Fault::kVersion : Fault::kNone;
  message.remove_prefix(1);
  if (const Fault fault = check(message); fault != Fault::kNone) return fault;

  engine_.start(store_, is_initiator());
  for_each_range(message, [&](const Range& range) {
    engine_.answer(range);
    return !engine_.full();
  });
  if (!is_initiator()) return Fault::kNone;
  if (reply_.size() == 1) {
    conclude();
    return Fault::kNone;
  }
  rounds_without_progress_ = has_progressed() ? 0 : rounds_without_progress_ + 1;
  return rounds_without_progress_ > kMaxRoundsWithoutProgress ? Fault::kEndless : Fault::kNone;
}

// Whether the skip that our reply begins with has grown by an item of either side's.
bool NegentropyConversation::has_progressed() {
  bool progressed = false;
  for_each_range(reply().substr(1), [&](const Range& range) {
    if (range.mode != Mode::kSkip || range.upper.key <= settled_bound_) return false;
    const uint64_t items =
        store_.seek(ItemStore::begin(), range.upper.key).rank() + encoding_.differences_found();
    progressed = items > settled_items_;
    settled_items_ = items;
    settled_bound_ = range.upper.key;
    return false;
  });
  return progressed;
}

}  // namespace hellpk::reconcile

#include "core/reconcile/native/native.h"

#include <xxhash.h>

namespace hellpk::reconcile {
namespace {

constexpr uint8_t kMagic = 0xb0;
constexpr uint8_t kVersion = 1;
constexpr int kSchemaSize = 4;
constexpr int kChecksumSize = 4;

constexpr uint8_t kSha256 = 1;
constexpr uint8_t kWholeBounds = 2;  // the sender needs whole keys for bounds
constexpr uint8_t kRestarted = 4;    // the passes began anew, in byte order
constexpr uint8_t kEqual = 8;        // the totals match, so nothing is left to do
constexpr uint8_t kAllFlags = 15;

// Every pass halves a range or nearly so, and no set has 2^64 items. So a peer that needs more
// passes than this will never finish.
constexpr uint32_t kMaxPasses = 128;
constexpr uint64_t kMaxRows = uint64_t{1} << 56;

uint32_t checksum(std::string_view bytes) {
  return static_cast<uint32_t>(XXH3_64bits(bytes.data(), bytes.size()));
}

}  // namespace

struct NativeConversation::Frame {
  uint8_t flags = 0;
  uint64_t sequence = 0;
  uint64_t rows = 0;
  std::string_view total;
  std::string_view payload;
};

void NativeConversation::initiate() {
  become_initiator();
  sequence_ = 0;
  restarted_ = false;
  encoding_.set_whole_bounds(true);
  start_passes();
  write_frame(0);
}

Fault NativeConversation::respond(std::string_view message) {
  Frame frame;
  if (const Fault fault = open_frame(message, frame); fault != Fault::kNone) return fault;
  const Fault fault = answer(frame);
  if (fault != Fault::kNone || is_done()) sequence_ = 0;
  return fault;
}

Fault NativeConversation::open_frame(std::string_view message, Frame& frame) const {
  if (message.size() > kMaxNativeFrameSize) return Fault::kOversized;
  if (message.size() <= kChecksumSize) return Fault::kTruncated;
  WireReader reader(message.substr(0, message.size() - kChecksumSize));
  const std::string_view checked = reader.rest();
  const uint8_t first = reader.byte();
  if (first != (kMagic | kVersion)) {
    return (first & 0xf0) == kMagic ? Fault::kVersion : Fault::kMalformed;
  }
  if (checksum(checked) != from_big_endian(message.substr(checked.size()))) return Fault::kCorrupt;

  frame.flags = reader.byte();
  frame.sequence = reader.vlq();
  const uint64_t schema = from_big_endian(reader.bytes(kSchemaSize));
  if (!reader.ok() || frame.flags > kAllFlags) return Fault::kMalformed;
  if (schema != options_.schema || ((frame.flags & kSha256) != 0) != options_.sha256) {
    return Fault::kIncompatible;
  }
  if (frame.sequence == 0 ? is_initiator() : frame.sequence != sequence_) return Fault::kOutOfTurn;
  if ((frame.flags & kEqual) != 0 && frame.sequence != 1) return Fault::kMalformed;
  if (frame.sequence <= 1) {
    frame.total = read_native_fingerprint(reader, options_.check_size());
    frame.rows = WireReader(frame.total).vlq();
  }
  frame.payload = reader.rest();
  return reader.ok() && frame.rows <= kMaxRows ? Fault::kNone : Fault::kMalformed;
}

Fault NativeConversation::answer(const Frame& frame) {
  sequence_ = frame.sequence + 1;
  if (frame.sequence == 0) {
    restarted_ = false;
    start_passes();
  }
  if (frame.sequence <= 1) {
    their_rows_ = frame.rows;
    // The totals do not depend on the order, so equal sets never need a restart.
    if (encoding_.matches({kInfinity, Mode::kFingerprint, frame.total}, store_->end().before)) {
      is_initiator() ? conclude() : write_frame(kEqual);
      return Fault::kNone;
    }
    if ((frame.flags & kEqual) != 0) return Fault::kMalformed;
  }

  const bool peer_has_own_order = (frame.flags & kWholeBounds) != 0;
  encoding_.set_whole_bounds(peer_has_own_order);
  if ((frame.flags & kRestarted) != 0 && !restarted_) {
    restart_in_byte_order();
  } else if (frame.payload.empty() && outbox_.empty()) {
    return Fault::kEndless;
  }

  const Fault fault = consume(frame.payload);
  const bool can_restart = !restarted_ && (peer_has_own_order || !store_->is_in_byte_order());
  if ((fault == Fault::kOutOfOrder || fault == Fault::kTooSlow) && can_restart) {
    encoding_.set_whole_bounds(false);
    restart_in_byte_order();
  } else if (fault != Fault::kNone) {
    return fault;
  }
  if (!is_done()) write_frame(0);
  return Fault::kNone;
}

Fault NativeConversation::consume(std::string_view payload) {
  while (!payload.empty()) {
    workspace_.poll();
    const std::string_view piece = payload.substr(0, kChunkSize);
    payload.remove_prefix(piece.size());
    std::string_view unread = inbox_.append(piece);
    while (!unread.empty()) {
      WireReader reader(unread);
      const Range range = read_native_range(reader, their_bound_, options_.check_size());
      if (reader.fault() == Fault::kTruncated) break;
      if (!reader.ok()) return reader.fault();
      unread = reader.rest();
      if (const Fault fault = answer_range(range); fault != Fault::kNone) return fault;
      if (!range.upper.infinite) continue;

      if (is_initiator() && !encoding_.has_written()) {
        if (!unread.empty() || !payload.empty()) return Fault::kMalformed;
        conclude();
        return Fault::kNone;
      }
      if (!encoding_.has_reached_infinity()) encoding_.write_skip(kInfinity);
      start_pass();
      if (passes_ > kMaxPasses) return Fault::kEndless;
    }
    inbox_.erase(0, inbox_.size() - unread.size());
  }
  return Fault::kNone;
}

Fault NativeConversation::answer_range(const Range& range) {
  if (range.mode == Mode::kList && !is_initiator() && !range.payload.empty()) {
    return Fault::kMalformed;
  }
  if (const Fault fault = engine_.answer(range); fault != Fault::kNone) return fault;
  if (store_->is_overworked()) return Fault::kTooSlow;
  // All but the skips between them, an honest peer's ranges each hold an item of one side's.
  if (++ranges_in_pass_ > 2 * (their_rows_ + store_->end().rank()) + 1 ||
      encoding_.items_compared() > their_rows_) {
    return Fault::kEndless;
  }
  return Fault::kNone;
}

void NativeConversation::start_passes() {
  outbox_.clear();
  inbox_.clear();
  passes_ = 0;
  start_pass();
  if (is_initiator()) {
    engine_.initiate();
    start_pass();
  }
}

void NativeConversation::start_pass() {
  ++passes_;
  ranges_in_pass_ = 0;
  their_bound_.clear();
  encoding_.start_pass();
  engine_.start(*store_, is_initiator());
}

void NativeConversation::restart_in_byte_order() {
  restarted_ = true;
  differences().clear();
  store_ = &store_->in_byte_order();
  start_passes();
}

void NativeConversation::write_frame(uint8_t flags) {
  if (options_.sha256) flags |= kSha256;
  if (!store_->is_in_byte_order()) flags |= kWholeBounds;
  if (restarted_) flags |= kRestarted;
  reply_.clear();
  reply_.push_back(static_cast<char>(kMagic | kVersion));
  reply_.push_back(static_cast<char>(flags));
  put_vlq(reply_, sequence_);
  put_big_endian(reply_, options_.schema, kSchemaSize);
  if (sequence_ <= 1) put_native_fingerprint(reply_, store_->end().before, options_.check_size());
  outbox_.pop(options_.frame_limit - reply_.size() - kChecksumSize, reply_);
  put_big_endian(reply_, checksum(reply_), kChecksumSize);
  ++sequence_;
}

}  // namespace hellpk::reconcile

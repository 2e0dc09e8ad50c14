// The native encoding's ranges. docs/protocol.md has the format; native.h has the frames around it.
#pragma once

#include <cstdint>

#include "core/reconcile/conversation.h"

namespace hellpk::reconcile {

struct NativeOptions {
  uint32_t branching = 12;
  uint32_t threshold = 16;
  uint32_t frame_limit = 1 << 20;
  bool sha256 = false;
  // Stands for how keys and digests are made. Both sides must give the same.
  uint32_t schema = 0;

  size_t digest_size() const { return sha256 ? 32 : 16; }
  // How much of a digest or a sum is sent.
  size_t check_size() const { return sha256 ? 32 : 12; }
};

void put_native_fingerprint(Buffer& out, const Fingerprint& fingerprint, size_t check_size);
std::string_view read_native_fingerprint(WireReader& reader, size_t check_size);

// Reads one range. `key` holds the previous bound, and takes this one. A fault of kTruncated
// changes nothing, so that the caller can try again with more bytes.
Range read_native_range(WireReader& reader, Buffer& key, size_t check_size);

// See the Encoding concept. A reply has no limit: it is queued, and leaves a frame at a time.
class NativeEncoding {
 public:
  static constexpr bool kInitiatorLists = false;
  static constexpr bool kBounded = false;

  NativeEncoding(std::pmr::memory_resource* memory, const NativeOptions& options, ByteQueue& out,
                 Differences& differences)
      : memory_(memory), options_(options), out_(out), differences_(differences) {}

  void start_pass();
  bool has_written() const { return has_written_; }
  bool has_reached_infinity() const { return has_reached_infinity_; }
  void set_whole_bounds(bool whole) { whole_bounds_ = whole; }
  uint64_t items_compared() const { return items_compared_; }

  bool matches(const Range& range, const Fingerprint& ours);
  Fault compare_list(const Range& range, const Bound& lower, ItemStore& store,
                     ItemStore::Position at, const ItemStore::Position& to);
  uint64_t parts(uint64_t count) const;
  std::string_view separator(std::string_view before, std::string_view after) const;
  void write_skip(const Bound& upper);
  void write_fingerprint(const Bound& upper, const Fingerprint& fingerprint);
  void add_to_list(const Item& item);
  void write_list(const Bound& upper);
  bool list_is_full(bool /*requested*/) const { return list_.size() >= kMaxKeySize; }

 private:
  void begin_range(const Bound& upper, Mode mode);

  std::pmr::memory_resource* memory_;
  const NativeOptions& options_;
  ByteQueue& out_;
  Differences& differences_;
  Buffer scratch_{memory_};
  Buffer last_bound_{memory_};
  Buffer list_{memory_};
  Buffer last_listed_{memory_};
  Buffer their_key_{memory_};
  Buffer their_previous_key_{memory_};
  Buffer our_key_{memory_};
  Buffer our_digest_{memory_};
  uint64_t items_compared_ = 0;
  bool whole_bounds_ = true;
  bool has_written_ = false;
  bool has_reached_infinity_ = false;
};

}  // namespace hellpk::reconcile

// Negentropy V1 (github.com/hoytech/negentropy), the format of Nostr's NIP-77, byte for byte as its
// reference implementation writes it.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <vector>

#include "core/reconcile/conversation.h"
#include "core/reconcile/engine.h"

namespace hellpk::reconcile {

constexpr size_t kNegentropyIdSize = 32;

using Sha256 = DigestBytes (*)(std::string_view bytes);

// An item's key is its timestamp, big-endian, and then its ID. Its digest is the ID.
Item negentropy_item(uint64_t timestamp, std::string_view id, Buffer& key);

// See the Encoding concept. The differences' keys are bare IDs.
class NegentropyEncoding {
 public:
  static constexpr bool kInitiatorLists = true;
  static constexpr bool kBounded = true;

  NegentropyEncoding(Workspace& workspace, Sha256 sha256, size_t frame_limit, Buffer& out,
                     Differences& differences);

  void start_message();
  uint64_t differences_found() const { return differences_found_; }

  bool matches(const Range& range, const Fingerprint& ours);
  Fault compare_list(const Range& range, const Bound& lower, ItemStore& store,
                     ItemStore::Position at, const ItemStore::Position& to);
  static uint64_t parts(uint64_t count) { return count < 32 ? 1 : 16; }
  static std::string_view separator(std::string_view before, std::string_view after);
  void write_skip(const Bound& upper) { begin_range(upper, Mode::kSkip); }
  void write_fingerprint(const Bound& upper, const Fingerprint& fingerprint);
  void add_to_list(const Item& item) { list_.append(item.digest); }
  void write_list(const Bound& upper);
  bool list_is_full(bool requested) const { return requested && is_full(kept_ + list_.size()); }

  bool fits() const { return !is_full(out_.size()); }
  void keep() { kept_ = out_.size(); }
  void drop() { out_.resize(kept_); }

 private:
  struct TheirId {
    const char* bytes;
    bool is_ours_too;
  };

  bool is_full(size_t size) const;
  DigestBytes hash(const Fingerprint& fingerprint);
  void begin_range(const Bound& upper, Mode mode);

  Sha256 sha256_;
  size_t frame_limit_;
  Buffer& out_;
  Differences& differences_;
  Buffer scratch_;
  Buffer list_;
  std::pmr::vector<TheirId> their_ids_;
  size_t kept_ = 0;
  uint64_t last_timestamp_ = 0;
  uint64_t differences_found_ = 0;
};

// A responder keeps nothing from one message to the next, so one can serve many initiators.
class NegentropyConversation final : public Conversation {
 public:
  // A frame limit of 0 is none.
  NegentropyConversation(Workspace& workspace, ItemStore& store, Sha256 sha256, size_t frame_limit)
      : Conversation(workspace),
        workspace_(workspace),
        store_(store),
        encoding_(workspace, sha256, frame_limit, reply_, differences()) {}

  void initiate() override;
  // A message that is refused changes nothing, unless it is for never converging.
  Fault respond(std::string_view message) override;

 private:
  template <typename Visit>
  Fault for_each_range(std::string_view ranges, Visit visit);
  Fault check(std::string_view ranges);
  bool has_progressed();

  Workspace& workspace_;
  ItemStore& store_;
  NegentropyEncoding encoding_;
  Engine<ItemStore, NegentropyEncoding> engine_{encoding_, workspace_.memory()};
  Buffer bound_{workspace_.memory()};
  Buffer previous_bound_{workspace_.memory()};
  Buffer settled_bound_{workspace_.memory()};  // the initiator has no question left below this
  uint64_t settled_items_ = 0;
  uint32_t rounds_without_progress_ = 0;
};

}  // namespace hellpk::reconcile

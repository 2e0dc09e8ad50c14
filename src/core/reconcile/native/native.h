// The native protocol. Each side sends a stream of passes over the keys, each answering one of the
// peer's; a message is a frame that carries the next piece of that stream. So a frame limit wastes
// no work, and no difference is found twice.
#pragma once

#include "core/reconcile/conversation.h"
#include "core/reconcile/engine.h"
#include "core/reconcile/native/encoding.h"

namespace hellpk::reconcile {

constexpr uint32_t kLeastFrameLimit = 4096;
constexpr uint32_t kMaxNativeFrameSize = 64 << 20;

class NativeConversation final : public Conversation {
 public:
  NativeConversation(Workspace& workspace, ItemStore& store, const NativeOptions& options)
      : Conversation(workspace), workspace_(workspace), store_(&store), options_(options) {}

  void initiate() override;
  // A frame that is damaged or out of turn changes nothing. Any other fault ends the exchange.
  Fault respond(std::string_view message) override;

 private:
  struct Frame;

  Fault open_frame(std::string_view message, Frame& frame) const;
  Fault answer(const Frame& frame);
  Fault consume(std::string_view payload);
  Fault answer_range(const Range& range);
  void start_passes();
  void start_pass();
  void restart_in_byte_order();
  void write_frame(uint8_t flags);

  Workspace& workspace_;
  ItemStore* store_;
  NativeOptions options_;
  ByteQueue outbox_{workspace_};
  NativeEncoding encoding_{workspace_.memory(), options_, outbox_, differences()};
  Engine<ItemStore, NativeEncoding> engine_{encoding_, workspace_.memory()};
  Buffer inbox_{workspace_.memory()};  // the start of a range whose end is in the next frame
  Buffer their_bound_{workspace_.memory()};
  uint64_t sequence_ = 0;  // of the next frame, in either direction; 0 between exchanges
  uint64_t their_rows_ = 0;
  uint64_t ranges_in_pass_ = 0;
  uint32_t passes_ = 0;
  bool restarted_ = false;
};

}  // namespace hellpk::reconcile

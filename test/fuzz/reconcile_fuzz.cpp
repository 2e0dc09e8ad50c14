// Feeds native frames to an initiator or a responder. The input is a byte of options, then frames'
// contents, each after its length and flags; the rest of each frame is made to pass its checks.
#include <xxhash.h>

#include <cstdlib>

#include "../unit/reconcile_support.h"
#include "core/reconcile/native/key_format.h"
#include "core/reconcile/native/native.h"

using namespace hellpk::reconcile;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  WireReader input({reinterpret_cast<const char*>(data), size});
  const uint8_t choice = input.byte();
  const NativeOptions options{.branching = 3, .threshold = 2, .frame_limit = kLeastFrameLimit};
  testing::TestWorkspace workspace;
  SortedStore store(workspace, options.digest_size());
  for (int i = 0; i < choice / 2; ++i) {
    Buffer key;
    put_key_integer(key, 3 * i);
    store.add({key, low_bytes(testing::mixed_digest(key), options.digest_size())});
  }
  store.finish();

  NativeConversation talk(workspace, store, options);
  if (choice % 2 == 1) talk.initiate();
  if (talk.respond(input.rest()) == Fault::kNone) return 0;
  for (uint64_t sequence = choice % 2; !input.rest().empty() && !talk.is_done(); sequence += 2) {
    const size_t length = input.byte();
    Buffer frame{'\xb1', static_cast<char>(input.byte())};
    hellpk::put_vlq(frame, sequence);
    frame.append(4, '\0').append(input.bytes(std::min(length, input.rest().size())));
    put_big_endian(frame, XXH3_64bits(frame.data(), frame.size()), 4);
    if (talk.respond(frame) != Fault::kNone) return 0;
    if (talk.reply().size() > options.frame_limit) std::abort();
  }

  Buffer value;
  for (ItemStore::Position at; talk.is_done() && talk.differences().has_more(at);) {
    WireReader key(talk.differences().next(at).key);
    read_key_integer(key);
    read_key_bytes(key, value);
    read_key_decimal(key, value);
  }
  return 0;
}

// Feeds Negentropy messages to an initiator or a responder. The input is a byte of options, then
// messages, each after its length. Whatever is answered must be acceptable to an honest peer.
#include "core/reconcile/negentropy/negentropy.h"

#include <cstdlib>

#include "../unit/reconcile_support.h"

using namespace hellpk::reconcile;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kFrameLimit = 4096;
  WireReader input({reinterpret_cast<const char*>(data), size});
  const uint8_t choice = input.byte();
  testing::TestWorkspace workspace;
  SortedStore store(workspace, kNegentropyIdSize);
  Buffer key;
  for (int i = 0; i < choice; ++i) {
    const DigestBytes id = testing::mixed_digest(std::to_string(i));
    store.add(negentropy_item(i / 3, low_bytes(id, kNegentropyIdSize), key));
  }
  store.finish();

  NegentropyConversation talk(workspace, store, testing::mixed_digest, kFrameLimit);
  NegentropyConversation peer(workspace, store, testing::mixed_digest, 0);
  if (choice % 2 == 1) talk.initiate();
  while (!input.rest().empty() && !talk.is_done()) {
    const size_t length = input.vlq();
    if (talk.respond(input.bytes(std::min(length, input.rest().size()))) != Fault::kNone) continue;
    if (talk.reply().size() > kFrameLimit || peer.respond(talk.reply()) != Fault::kNone)
      std::abort();
  }
  return 0;
}

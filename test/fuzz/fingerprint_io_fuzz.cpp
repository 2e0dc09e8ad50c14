// Whatever reads as a fingerprint, in either form, must survive both forms.
#include <cstdlib>

#include "core/fingerprint/fingerprint.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hellpk::fingerprint;
  for (const auto& read :
       {from_text({reinterpret_cast<const char*>(data), size}), from_binary({data, size})}) {
    if (read &&
        (from_text(to_text(*read).data()) != read || from_binary(to_binary(*read)) != read)) {
      std::abort();
    }
  }
  return 0;
}

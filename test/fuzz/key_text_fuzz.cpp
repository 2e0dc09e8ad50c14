// Whatever parses as a key must print as text that parses to the same key.
#include <cstdlib>

#include "core/key/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hellpk::key;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const auto key = parse(input);
  if (is_ipv4_address(input) && key) std::abort();
  if (!key) return 0;
  char text[kTextLength + 1];
  format(*key, text);
  if (parse(text) != key) std::abort();
  return 0;
}

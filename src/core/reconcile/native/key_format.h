// The pieces of a native key. Each is self-delimiting and its bytes order as its values do, so a
// composite key is just its columns one after another. docs/protocol.md has the format.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/reconcile/wire.h"

namespace hellpk::reconcile {

void put_key_integer(Buffer& key, int64_t value);
int64_t read_key_integer(WireReader& reader);

// The text holds no zero byte.
void put_key_text(Buffer& key, std::string_view text);
std::string_view read_key_text(WireReader& reader);

void put_key_bytes(Buffer& key, std::string_view bytes);
void read_key_bytes(WireReader& reader, Buffer& bytes);

// A decimal number without an exponent, or NaN, Infinity or -Infinity.
void put_key_decimal(Buffer& key, std::string_view text);
void read_key_decimal(WireReader& reader, Buffer& text);

}  // namespace hellpk::reconcile

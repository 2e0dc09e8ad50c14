// A key's text forms.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "core/key/key.h"

namespace hellpk::key {

inline constexpr size_t kTextLength = 39;

// Writes eight lower-case groups: kTextLength characters and a terminator.
void format(const Key& key, char* out);

// Lower case with hyphens, and no terminator.
std::array<char, 36> uuid_text(const Key& key);

// Reads any IPv6 spelling, any UUID spelling or 32 hex digits, with spaces around them.
std::optional<Key> parse(std::string_view text);

// Tells this likely mistake from other text that parse() refuses.
bool is_ipv4_address(std::string_view text);

}  // namespace hellpk::key

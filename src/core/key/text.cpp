#include "core/key/text.h"

#include <arpa/inet.h>

#include <cstring>

namespace hellpk::key {
namespace {

constexpr int kGroups = 8;
constexpr size_t kGroupDigits = 4;

constexpr auto kHexPairs = [] {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::array<std::array<char, 2>, 256> pairs{};
  for (size_t byte = 0; byte < pairs.size(); ++byte) {
    pairs[byte] = {kDigits[byte >> 4], kDigits[byte & 15]};
  }
  return pairs;
}();

// -1 marks a character that is no digit, and survives the shifts and ors that build a group.
constexpr auto kDigitValues = [] {
  std::array<int8_t, 256> values{};
  values.fill(-1);
  for (int8_t value = 0; value < 16; ++value) {
    const char digit = kHexPairs[value][1];
    values[digit] = value;
    if (value >= 10) values[digit - 'a' + 'A'] = value;
  }
  return values;
}();

// Also the no-break space and byte order mark that come along from web pages and spreadsheets.
std::string_view trim(std::string_view text) {
  static constexpr std::string_view kSpaces[] = {" ",  "\t", "\r",       "\n",
                                                 "\v", "\f", "\xc2\xa0", "\xef\xbb\xbf"};
  const auto is_printed = [](char character) { return character > ' ' && character <= '~'; };
  if (!text.empty() && is_printed(text.front()) && is_printed(text.back())) return text;
  size_t before = 0;
  do {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  } while (text.size() != before);
  return text;
}

std::string_view unwrap(std::string_view text, char open, char close) {
  return text.starts_with(open) && text.ends_with(close) ? text.substr(1, text.size() - 2) : text;
}

enum class Separator { kRequired, kOptional };

std::optional<Key> parse_groups(std::string_view text, char separator, Separator rule) {
  Key key;
  for (int group = 0; group < kGroups; ++group) {
    if (group > 0) {
      if (text.starts_with(separator)) {
        text.remove_prefix(1);
      } else if (rule == Separator::kRequired) {
        return std::nullopt;
      }
    }
    if (text.size() < kGroupDigits) return std::nullopt;
    const auto digit = [&](size_t i) { return kDigitValues[static_cast<uint8_t>(text[i])]; };
    const int value = digit(0) << 12 | digit(1) << 8 | digit(2) << 4 | digit(3);
    if (value < 0) return std::nullopt;
    boost::endian::store_big_u16(&key.bytes[2 * group], value);
    text.remove_prefix(kGroupDigits);
  }
  return text.empty() ? std::optional(key) : std::nullopt;
}

std::optional<Key> parse_address(int family, std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != text.npos) return std::nullopt;
  text.copy(terminated.data(), text.size());
  Key key{};
  return inet_pton(family, terminated.data(), key.bytes.data()) == 1 ? std::optional(key)
                                                                     : std::nullopt;
}

}  // namespace

void format(const Key& key, char* out) {
  for (int group = 0; group < kGroups; ++group) {
    char* digits = out + group * (kGroupDigits + 1);
    std::memcpy(digits, kHexPairs[key.bytes[2 * group]].data(), 2);
    std::memcpy(digits + 2, kHexPairs[key.bytes[2 * group + 1]].data(), 2);
    digits[kGroupDigits] = ':';
  }
  out[kTextLength] = '\0';
}

std::array<char, 36> uuid_text(const Key& key) {
  static constexpr uint8_t kPlaces[] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};
  std::array<char, 36> text;
  text.fill('-');
  for (size_t i = 0; i < key.bytes.size(); ++i)
    std::memcpy(&text[kPlaces[i]], kHexPairs[key.bytes[i]].data(), 2);
  return text;
}

std::optional<Key> parse(std::string_view text) {
  // The two forms that programs write come first, untrimmed, for the sake of COPY.
  if (auto key = parse_groups(text, ':', Separator::kRequired)) return key;
  if (auto key = parse_groups(text, '-', Separator::kOptional)) return key;

  text = trim(text);
  if (auto key = parse_groups(unwrap(text, '{', '}'), '-', Separator::kOptional)) return key;
  if (text.ends_with("/128")) text.remove_suffix(4);
  return parse_address(AF_INET6, unwrap(text, '[', ']'));
}

bool is_ipv4_address(std::string_view text) {
  return parse_address(AF_INET, trim(text.substr(0, text.find('/')))).has_value();
}

}  // namespace hellpk::key

#include "cli/base/printable.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <stdexcept>

namespace hellpk::cli {
namespace {

enum class Danger { kNone, kAsciiControl, kC1Control, kNotUtf8 };

struct Character {
  std::string_view bytes;
  Danger danger = Danger::kNone;

  // For a control character this is its code point, as C1 is C2 80 to C2 9F.
  unsigned last_byte() const {
    return static_cast<unsigned char>(kept_byte(bytes).value_or(bytes.back()));
  }
};

Character first_character(std::string_view text) {
  const auto byte = [&](size_t i) -> unsigned {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  const unsigned lead = byte(0);
  if (lead < 0x80) {
    const bool is_control = lead == 0x7F || (lead < ' ' && lead != '\n' && lead != '\t');
    return {text.substr(0, 1), is_control ? Danger::kAsciiControl : Danger::kNone};
  }
  if (kept_byte(text.substr(0, 3))) return {text.substr(0, 3), Danger::kNotUtf8};
  // The second byte's range rules out overlong forms, surrogates and all beyond U+10FFFF.
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  const unsigned least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  bool is_valid = lead >= 0xC2 && lead <= 0xF4 && byte(1) >= least && byte(1) <= most;
  for (size_t i = 2; i < size; ++i) is_valid &= (byte(i) & 0xC0) == 0x80;
  if (!is_valid) return {text.substr(0, 1), Danger::kNotUtf8};
  return {text.substr(0, size),
          lead == 0xC2 && byte(1) < 0xA0 ? Danger::kC1Control : Danger::kNone};
}

// `escape` is given each character that is not safe, and returns what stands for it.
template <typename Escape>
std::string escaped(std::string_view text, Escape escape) {
  std::string out;
  while (!text.empty()) {
    const Character character = first_character(text);
    character.danger == Danger::kNone ? out += character.bytes : out += escape(character);
    text.remove_prefix(character.bytes.size());
  }
  return out;
}

std::string hex(const char* prefix, int digits, unsigned number) {
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "%s%0*x", prefix, digits, number);
  return text.data();
}

std::string with_doubled_backslashes(std::string_view text) {
  std::string out;
  for (const char c : text) out.append(c == '\\' ? 2 : 1, c);
  return out;
}

// The length of the string or name that `sql` begins with, quotes included.
size_t quoted_size(std::string_view sql, bool has_escapes) {
  for (size_t i = 1; i < sql.size(); ++i) {
    if (sql[i] == sql[0] && sql.substr(i + 1, 1) != sql.substr(0, 1)) return i + 1;
    if (sql[i] == sql[0] || (has_escapes && sql[i] == '\\')) ++i;
  }
  return sql.size();
}

// A server converts \u from Unicode but takes \x as it is, which is all that raw bytes allow.
std::string printable_string(std::string_view string, bool has_escapes, bool raw_bytes) {
  if (is_printable(string)) return std::string(string);
  const auto escape = [&](const Character& character) {
    if (!raw_bytes && character.danger == Danger::kC1Control)
      return hex("\\u", 4, character.last_byte());
    std::string bytes;
    for (const unsigned char byte : character.bytes) bytes += hex("\\x", 2, byte);
    return bytes;
  };
  return has_escapes ? escaped(string, escape)
                     : 'E' + escaped(with_doubled_backslashes(string), escape);
}

std::string printable_name(std::string_view name, bool raw_bytes) {
  if (is_printable(name)) return std::string(name);
  return "U&" + escaped(with_doubled_backslashes(name), [&](const Character& character) {
           if (character.danger == Danger::kAsciiControl ||
               (character.danger == Danger::kC1Control && !raw_bytes)) {
             return hex("\\", 4, character.last_byte());
           }
           if (character.danger == Danger::kNotUtf8 && character.last_byte() >= 0xA0)
             return std::string(character.bytes);
           throw std::runtime_error("the name " + std::string(name) +
                                    " has a control character that SQL cannot escape under "
                                    "encoding SQL_ASCII\nHINT: Use --apply.");
         });
}

}  // namespace

std::string keep_byte(char byte) {
  return {'\xED', static_cast<char>(0xB2 | (byte >> 6 & 1)),
          static_cast<char>(0x80 | (byte & 0x3F))};
}

std::optional<char> kept_byte(std::string_view character) {
  if (character.size() != 3) return std::nullopt;
  const auto byte = static_cast<char>(0x80 | (character[1] & 1) << 6 | (character[2] & 0x3F));
  return keep_byte(byte) == character ? std::optional(byte) : std::nullopt;
}

bool is_printable(std::string_view text) {
  const auto is_plain_ascii = [](char c) { return c >= ' ' && c <= '~'; };
  return std::ranges::all_of(text, is_plain_ascii) || printable(text) == text;
}

std::string printable(std::string_view text) {
  return escaped(text, [](const Character& character) {
    return character.danger == Danger::kC1Control ? hex("\\u", 4, character.last_byte())
                                                  : hex("\\x", 2, character.last_byte());
  });
}

std::string printable_quoted(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  std::string quoted = "\"";
  for (const char c : text) {
    const size_t special = kSpecial.find(c);
    special == kSpecial.npos ? quoted += c : quoted += {'\\', kLetters[special]};
  }
  return escaped(quoted + '"', [](const Character& character) {
    return character.danger == Danger::kNotUtf8 ? hex("\\x", 2, character.last_byte())
                                                : hex("\\u", 4, character.last_byte());
  });
}

std::string on_one_line(const std::string& name) {
  const bool plain = std::ranges::none_of(name, [](unsigned char c) { return c < ' '; });
  return plain && is_printable(name) ? name : printable_quoted(name);
}

std::string printable_json(std::string_view json) {
  return escaped(json,
                 [](const Character& character) { return hex("\\u", 4, character.last_byte()); });
}

std::string printable_sql(std::string_view statements, std::string_view client_encoding) {
  const bool raw_bytes = client_encoding == "SQL_ASCII";
  std::string out;
  while (!statements.empty()) {
    size_t size = 0;
    if (statements.starts_with('\'')) {
      const bool has_escapes = out.ends_with('E');
      size = quoted_size(statements, has_escapes);
      out += printable_string(statements.substr(0, size), has_escapes, raw_bytes);
    } else if (statements.starts_with('"')) {
      size = quoted_size(statements, /*has_escapes=*/false);
      out += printable_name(statements.substr(0, size), raw_bytes);
    } else {
      const char* const ends = statements.starts_with("--") ? "\n" : "'\"-";
      size = std::min(statements.find_first_of(ends, 1), statements.size());
      out += printable(statements.substr(0, size));
    }
    statements.remove_prefix(size);
  }
  return out;
}

}  // namespace hellpk::cli

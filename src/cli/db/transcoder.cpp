#include "cli/db/transcoder.h"

#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <map>

#include "cli/base/printable.h"
#include "cli/db/result.h"

namespace hellpk::cli {
namespace {

// The names that iconv spells differently.
std::string iconv_name(const std::string& encoding) {
  static const std::map<std::string, std::string> names{{"EUC_JP", "EUC-JP-MS"},
                                                        {"EUC_JIS_2004", "EUC-JISX0213"},
                                                        {"KOI8R", "KOI8-R"},
                                                        {"KOI8U", "KOI8-U"}};
  if (names.contains(encoding)) return names.at(encoding);
  std::string name = encoding.starts_with("WIN") ? "CP" + encoding.substr(3) : encoding;
  std::ranges::replace(name, '_', '-');
  return name;
}

// What iconv_open() returns for an encoding that it lacks, all of whose bytes are then kept.
bool is_open(iconv_t converter) { return reinterpret_cast<intptr_t>(converter) != -1; }

// Empty unless the one character converts exactly.
std::string convert(iconv_t converter, std::string_view character) {
  std::array<char, 16> converted{};
  char* in = const_cast<char*>(character.data());
  char* out = converted.data();
  size_t unread = character.size();
  size_t room = converted.size();
  if (!is_open(converter)) return "";
  const bool is_exact = iconv(converter, &in, &unread, &out, &room) == 0;
  iconv(converter, nullptr, nullptr, &out, &room);  // It may be waiting for a combining mark.
  return is_exact ? std::string(converted.data(), out) : "";
}

bool is_ascii(std::string_view character) {
  return static_cast<unsigned char>(character[0]) < 0x80;
}

std::string_view first_character(std::string_view text, int encoding) {
  if (is_ascii(text)) return text.substr(0, 1);
  // A SQL_ASCII database may break a character off, and what follows must keep its meaning.
  const std::string_view character = text.substr(0, PQmblen(text.data(), encoding));
  return character.substr(0, std::ranges::find_if(character, [](unsigned char c) {
                               return c < 0x80;
                             }) - character.begin());
}

}  // namespace

Transcoder::Transcoder(const std::string& encoding)
    : encoding_(encoding),
      decoder_(iconv_open("UTF-8", iconv_name(encoding).c_str())),
      encoder_(iconv_open(iconv_name(encoding).c_str(), "UTF-8")) {}

Transcoder::~Transcoder() {
  for (iconv_t converter : {decoder_, encoder_}) {
    if (is_open(converter)) iconv_close(converter);
  }
}

std::string Transcoder::to_utf8(std::string_view text) const {
  static const int utf8 = pg_char_to_encoding("UTF8");
  const int own = pg_char_to_encoding(encoding_.c_str());
  std::string out;
  for (std::string_view character; !text.empty(); text.remove_prefix(character.size())) {
    character = first_character(text, own);
    if (is_ascii(character)) {
      out += character;
    } else if (const std::string converted = convert(decoder_, character);
               !converted.empty() && !is_ascii(converted) &&
               convert(encoder_, first_character(converted, utf8)) == character) {
      out += converted;
    } else {
      for (const char byte : character) out += keep_byte(byte);
    }
  }
  return out;
}

std::string Transcoder::from_utf8(std::string_view text) const {
  static const int utf8 = pg_char_to_encoding("UTF8");
  std::string out;
  for (std::string_view character; !text.empty(); text.remove_prefix(character.size())) {
    character = first_character(text, utf8);
    if (is_ascii(character)) {
      out += character;
    } else if (const std::optional<char> byte = kept_byte(character)) {
      out += *byte;
    } else if (const std::string converted = convert(encoder_, character);
               !converted.empty() && !is_ascii(converted)) {
      out += converted;
    } else {
      throw DatabaseError("character " + std::string(character) +
                          " has no equivalent in encoding " + encoding_);
    }
  }
  return out;
}

}  // namespace hellpk::cli

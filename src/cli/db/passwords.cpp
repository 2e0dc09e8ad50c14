#include "cli/db/passwords.h"

#include <libpq-fe.h>

#include <algorithm>
#include <memory>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

constexpr size_t kNone = std::string::npos;

// Whether a word for "password" is followed by one of `separators`.
bool names_password(const std::string& typed, std::string_view separators) {
  const std::string text = lower_case(typed);
  for (const std::string_view word : {"password", "passwd", "pass", "pwd"}) {
    for (size_t at = text.find(word); at != kNone; at = text.find(word, at + 1)) {
      const size_t end = at + word.size();
      const size_t next = std::min(text.find_first_not_of(" \t\n\"'", end), text.size() - 1);
      if (text.find_first_of(separators, end) <= next) return true;
    }
  }
  return false;
}

bool is_misread(std::string_view keyword, const std::string& value) {
  if (keyword == "password" || keyword == "sslpassword") return false;
  // In a URI that lacks its @host, the password is read as the port.
  if (keyword == "port") return value.find_first_not_of("0123456789, ") != kNone;
  return may_hold_password(value) || value.find("://") != kNone ||
         value.find('=', value.find(';')) != kNone;
}

}  // namespace

bool may_hold_password(const std::string& text) {
  return names_password(text, "=:") || text.find('@', text.find(':')) != kNone;
}

bool is_conninfo_keyword(const std::string& word) {
  PQconninfoOption* const options = PQconninfoParse((lower_case(word) + "=x").c_str(), nullptr);
  const bool is_known = options != nullptr;
  PQconninfoFree(options);
  return is_known;
}

bool is_mistyped_conninfo(const std::string& conninfo) {
  const bool uri = conninfo.starts_with("postgres://") || conninfo.starts_with("postgresql://");
  if (!uri && conninfo.find('=') == kNone) {
    return conninfo.find_first_of(":@;") != kNone || names_password(conninfo, " ");
  }
  // The password itself has become the next argument.
  if (conninfo == "password=") return true;

  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(conninfo.c_str(), nullptr), PQconninfoFree);
  if (!options) return true;
  for (const PQconninfoOption* option = options.get(); option->keyword; ++option) {
    if (option->val && is_misread(option->keyword, option->val)) return true;
  }
  if (!uri) return false;
  // An @ past the credentials means that a raw @ or / in the password cut them short.
  const size_t past_credentials = conninfo.find_first_of("@/", conninfo.find("://") + 3);
  if (past_credentials == kNone) return false;
  return conninfo.find('@', past_credentials + 1) < conninfo.find('?', past_credentials);
}

}  // namespace hellpk::cli

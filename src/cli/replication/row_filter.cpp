#include "cli/replication/row_filter.h"

#include <algorithm>

namespace hellpk::cli {
namespace {

constexpr std::string_view kOperator = "+-*/<>=~!@#%^&|`?";
constexpr std::string_view kWord =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

// A doubled quote makes two tokens, which does no harm.
std::string_view first_token(std::string_view text) {
  if (text[0] == '\'' || text[0] == '"')
    return text.substr(0, std::min(text.find(text[0], 1), text.size()) + 1);
  for (const std::string_view characters : {kOperator, kWord}) {
    if (characters.find(text[0]) != characters.npos)
      return text.substr(0, text.find_first_not_of(characters));
  }
  return text.substr(0, 1);
}

}  // namespace

// The server prints keywords in capitals, a space after each operator, and every operation in
// parentheses, so that precedence does not matter.
std::string qualified_filter(std::string_view filter) {
  std::string out;
  while (!filter.empty()) {
    const std::string_view token = first_token(filter);
    filter.remove_prefix(token.size());
    const bool is_name = token[0] == '"' || token[0] == '_' || (token[0] >= 'a' && token[0] <= 'z');
    const bool is_type = out.ends_with("::") || token == "varying" || token == "second";
    if (is_name && filter.starts_with('(') && !is_type && !out.ends_with('.')) {
      out.append("pg_catalog.").append(token);
    } else if (kOperator.find(token[0]) != kOperator.npos && filter.starts_with(' ') &&
               token != "=>") {
      out.append("OPERATOR(pg_catalog.").append(token).append(")");
    } else {
      out.append(token);
    }
  }
  return out;
}

bool has_implicit_equality(std::string_view filter) {
  return filter.find("DISTINCT FROM") != filter.npos || filter.find("NULLIF(") != filter.npos ||
         filter.find("CASE ") != filter.npos;
}

}  // namespace hellpk::cli

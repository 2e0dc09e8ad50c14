#include "cli/db/sql.h"

#include <array>
#include <regex>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

constexpr std::array kTextSettings{"standard_conforming_strings = on",
                                   "row_security = off",
                                   "DateStyle = 'ISO, YMD'",
                                   "IntervalStyle = postgres",
                                   "TimeZone = 'UTC'",
                                   "extra_float_digits = 3",
                                   "bytea_output = hex",
                                   "lc_monetary = 'C'",
                                   "xmloption = content",
                                   "array_nulls = on"};

// One side idles, often in a transaction, while the other works. Limits on the work itself, such as
// statement_timeout, stay as the server has them.
constexpr std::array kWorkingSettings{"client_min_messages = warning",
                                      "quote_all_identifiers = off", "jit = off",
                                      "idle_in_transaction_session_timeout = 0"};

std::string quoted(std::string_view text, char quote, std::string_view special, char escape) {
  std::string out(1, quote);
  for (const char c : text) {
    if (special.find(c) != special.npos) out += escape ? escape : c;
    out += c;
  }
  return out + quote;
}

}  // namespace

std::string pinned_settings(std::string_view command) {
  std::string script = std::string(command) + " search_path = " + kPinnedSearchPath + ";\n";
  for (const char* setting : kTextSettings)
    script.append(command).append(" ").append(setting).append(";\n");
  return script;
}

std::vector<std::string> session_settings(int server_version) {
  std::vector<std::string> settings(kTextSettings.begin(), kTextSettings.end());
  settings.insert(settings.end(), kWorkingSettings.begin(), kWorkingSettings.end());
  if (server_version >= 140000) settings.emplace_back("idle_session_timeout = 0");
  return settings;
}

std::string quote_identifier(std::string_view name) { return quoted(name, '"', "\"", 0); }

std::string quote_literal(std::string_view text) {
  return (text.find('\\') == text.npos ? "" : "E") + quoted(text, '\'', "'\\", 0);
}

std::string array_text(const std::vector<std::string>& elements) {
  std::string out = "{";
  for (const std::string& element : elements) {
    if (out.size() > 1) out += ',';
    out += quoted(element, '"', "\"\\", '\\');
  }
  return out + '}';
}

// The setting is not SQL: a name there may hold anything but spaces and commas without quotes.
std::string quoted_schemas(const std::string& search_path) {
  static const std::regex schema(R"(("(?:[^"]|"")*")|[^\s,]+)");
  std::string schemas;
  for (std::sregex_iterator match(search_path.begin(), search_path.end(), schema), end;
       match != end; ++match) {
    const std::string name =
        (*match)[1].matched ? match->str() : quote_identifier(lower_case(match->str()));
    if (name != "\"\"" && name != "\"pg_temp\"") schemas += name + ", ";
  }
  return schemas;
}

}  // namespace hellpk::cli

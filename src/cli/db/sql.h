// Writing SQL: quoting, and the settings under which its text has one meaning.
#pragma once

#include <string>
#include <vector>

namespace hellpk::cli {

inline constexpr const char* kPinnedSearchPath = "pg_catalog, pg_temp";

// Statements under which every value's text is exact, and reads back alike on any server.
// `command` is SET or SET LOCAL.
std::string pinned_settings(std::string_view command);
// Those, and the ones that the command's own sessions need, each without its SET.
std::vector<std::string> session_settings(int server_version);

std::string quote_identifier(std::string_view name);
std::string quote_literal(std::string_view text);
// The text of a one-dimensional array, for a parameter such as $1::text[].
std::string array_text(const std::vector<std::string>& elements);

// The schemas of a search_path setting, pg_temp aside, each quoted and followed by a comma.
std::string quoted_schemas(const std::string& search_path);

}  // namespace hellpk::cli

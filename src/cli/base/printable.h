// Names, values and servers' messages are other people's text, and a terminal obeys the control
// characters in it. Those are C0, DEL and C1, apart from the newline and the tab.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hellpk::cli {

// A byte beyond ASCII that has no conversion travels inside UTF-8 as the lone surrogate U+DC00 plus
// its value, which no real text holds. It is shown as \xe9.
std::string keep_byte(char byte);
std::optional<char> kept_byte(std::string_view character);

bool is_printable(std::string_view text);

// Writes control characters, and bytes that are not UTF-8, as \x1b or \u009b.
std::string printable(std::string_view text);

// A JSON string, except that a byte which is not UTF-8 is written as \xe9.
std::string printable_quoted(std::string_view text);

// A name as it is or, if it holds a line break or worse, as printable_quoted() gives it.
std::string on_one_line(const std::string& name);

// The same JSON, with no raw control character in its strings.
std::string printable_json(std::string_view json);

// The same statements, with the strings and quoted names that need it written as E'' and U&"".
// Dollar quotes are taken to hold SQL. Throws if a name has no such form.
std::string printable_sql(std::string_view statements, std::string_view client_encoding);

}  // namespace hellpk::cli

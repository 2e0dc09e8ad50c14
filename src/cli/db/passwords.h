// libpq, the server and our own messages quote the text that they do not understand. Text that may
// hold a misplaced password is therefore turned away, unquoted, before it gets that far.
#pragma once

#include <string>

namespace hellpk::cli {

// Whether it gives a password in the manner of any driver: Pwd=x, "password": "x", user:x@host.
bool may_hold_password(const std::string& text);

bool is_conninfo_keyword(const std::string& word);

// Whether libpq would reject this connection string, or take a password in it for something else.
bool is_mistyped_conninfo(const std::string& conninfo);

}  // namespace hellpk::cli

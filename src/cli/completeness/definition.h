// The server prints one definition in several ways: by its version, and by whether the definition
// has been through a dump.
#pragma once

#include <string>
#include <string_view>

namespace hellpk::cli {

// The same text for definitions that mean the same. It is for comparing, and is not SQL.
// `definition` is as pg_get_expr() and its kin print it, without their "pretty" option.
// `extract_is_date_part` is for comparing with version 13, which has no EXTRACT of its own.
std::string canonical_definition(std::string_view definition, bool extract_is_date_part);

}  // namespace hellpk::cli

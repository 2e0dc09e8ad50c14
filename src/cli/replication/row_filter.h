// A publication's row filter may have to run under the user's search path. It names only built-in
// functions and operators, but an exact overload elsewhere on the path would beat a polymorphic
// one.
#pragma once

#include <string>
#include <string_view>

namespace hellpk::cli {

// Names pg_catalog in each call and operator of a filter, as pg_get_expr() prints it.
std::string qualified_filter(std::string_view filter);

// Whether it may have a construct that looks up = by the search path, and has no qualified form.
bool has_implicit_equality(std::string_view filter);

}  // namespace hellpk::cli

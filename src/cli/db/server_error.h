// A server's error, in words for the command's user.
#pragma once

#include <string>

struct pg_result;

namespace hellpk::cli {

// With its detail and hint, and for a timeout what to raise. In the server's bytes.
// REQUIRES: `result` has a SQLSTATE.
std::string describe_server_error(const pg_result* result);

}  // namespace hellpk::cli

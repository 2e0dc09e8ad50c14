// The one crossing from C++ exceptions to server errors.
#pragma once

#include <exception>
#include <new>
#include <type_traits>

#include "pg/base/server.h"

namespace hellpk::pg {

// Returns body(), or raises what it throws as a server error. A server error may pass through
// it, but an exception must not pass through the server: guard again wherever the server calls
// back.
template <typename Body>
auto guarded(const Body& body) -> decltype(body()) {
  using Result = decltype(body());
  static_assert(std::is_trivially_destructible_v<Body> &&
                (std::is_void_v<Result> || std::is_trivially_destructible_v<Result>));
  char message[256];
  int sqlstate = ERRCODE_INTERNAL_ERROR;
  try {
    return body();
  } catch (const std::bad_alloc&) {
    sqlstate = ERRCODE_OUT_OF_MEMORY;
    strlcpy(message, "out of memory", sizeof message);
  } catch (const std::exception& error) {
    strlcpy(message, error.what(), sizeof message);
  }
  ereport(ERROR, errcode(sqlstate), errmsg_internal("%s", message));
}

}  // namespace hellpk::pg

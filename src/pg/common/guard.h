// The one crossing from C++ exceptions to server errors.
#pragma once

#include <exception>
#include <new>

#include "pg/common/server.h"

namespace hellpk::pg {

// Returns body(), or raises what it throws as a server error. `body` must not call the server.
template <typename Body>
auto guarded(Body&& body) -> decltype(body()) {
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

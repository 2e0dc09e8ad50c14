// How a background worker gets out of the way of anyone who waits for it.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <miscadmin.h>
}

namespace hellpk::pg::tree {

// From now on, yield_point() looks for such a process 20 times a second. Whatever runs for
// 10 s without reaching one is cancelled.
void start_yielding();

// Raises lock_not_available if someone waits for a lock of this process. Exits if someone wants the
// database to themselves.
void yield_to_waiters();

inline volatile sig_atomic_t is_time_to_look = false;

// For long loops, in place of CHECK_FOR_INTERRUPTS().
inline void yield_point() {
  CHECK_FOR_INTERRUPTS();
  if (unlikely(is_time_to_look)) yield_to_waiters();
}

}  // namespace hellpk::pg::tree

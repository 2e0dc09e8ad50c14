// Ctrl-C and SIGTERM, turned into an exception at the next safe point.
#pragma once

namespace hellpk::cli {

// From now on the first signal is only noted, and a second ends the process with status 2.
// A closed pipe makes writes fail instead of killing the process.
void catch_interrupts();

// Acts as a signal would: for stopping the other threads after a fatal error.
void interrupt();

// Throws if a signal was noted.
void check_for_interrupt();

// While one exists, the first signal already ends the process: for calls that block and that
// leave nothing to undo.
class InterruptAtOnce {
 public:
  InterruptAtOnce();
  ~InterruptAtOnce();
  InterruptAtOnce(const InterruptAtOnce&) = delete;
  InterruptAtOnce& operator=(const InterruptAtOnce&) = delete;
};

}  // namespace hellpk::cli

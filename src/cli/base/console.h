// Results go to standard output; notes, and progress on a terminal, to standard error.
#pragma once

#include <string>
#include <string_view>

#include "cli/base/printable.h"

namespace hellpk::cli {

// Writes at once, and exactly: pass other people's text through printable.h first. Throws if the
// text cannot be written, as a partial result is an error.
void print(std::string_view text);
// Escapes control characters itself, as does set_activity().
void note(const std::string& line);

// Says what the command is doing. show_progress() draws it, at most ten times a second.
void set_activity(std::string activity);
void show_progress();
void clear_progress();

// libpq prints the notices that come while it connects, before it can be told what to do with them.
// While one of these exists, standard error is held back, and then written with its controls
// escaped.
class EscapedStderr {
 public:
  EscapedStderr();
  ~EscapedStderr();
  EscapedStderr(const EscapedStderr&) = delete;
  EscapedStderr& operator=(const EscapedStderr&) = delete;
};

// The descriptor of the real standard error. Safe in a signal handler.
int error_descriptor();

}  // namespace hellpk::cli

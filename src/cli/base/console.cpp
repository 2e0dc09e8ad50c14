#include "cli/base/console.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <system_error>

#include "cli/base/interrupt.h"

namespace hellpk::cli {
namespace {

using Clock = std::chrono::steady_clock;

const Clock::time_point started = Clock::now();
Clock::time_point last_drawn = started;
std::string current_activity;
bool drawn = false;
std::mutex drawing;  // Several threads may be waiting for a server each.

const int kRealStderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
int holders = 0;                       // of EscapedStderr
std::array<int, 2> held_back{-1, -1};  // a pipe

}  // namespace

void print(std::string_view text) {
  clear_progress();
  while (!text.empty()) {
    check_for_interrupt();
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "could not write the output");
    }
  }
}

void note(const std::string& line) {
  clear_progress();
  std::fprintf(stderr, "%s\n", printable(line).c_str());
}

void set_activity(std::string activity) {
  if (isatty(STDERR_FILENO)) {
    const std::lock_guard lock(drawing);
    std::ranges::replace(activity, '\n', ' ');
    current_activity = printable(activity);
  }
  show_progress();
}

void show_progress() {
  const std::lock_guard lock(drawing);
  const Clock::time_point now = Clock::now();
  if (current_activity.empty() || holders > 0 || now - last_drawn < std::chrono::milliseconds(100))
    return;
  last_drawn = now;
  drawn = true;
  // Line wrapping is off meanwhile, so that a carriage return reaches the start of the text.
  std::fprintf(stderr, "\r\033[K\033[?7l[%.0f s] %s\033[?7h",
               std::chrono::duration<double>(now - started).count(), current_activity.c_str());
}

void clear_progress() {
  const std::lock_guard lock(drawing);
  if (drawn) std::fputs("\r\033[K", stderr);
  drawn = false;
}

EscapedStderr::EscapedStderr() {
  clear_progress();
  const std::lock_guard lock(drawing);
  if (holders == 0) {
    if (pipe2(held_back.data(), O_NONBLOCK | O_CLOEXEC) != 0)
      throw std::system_error(errno, std::generic_category(), "pipe");
    dup2(held_back[1], STDERR_FILENO);
  }
  ++holders;
}

EscapedStderr::~EscapedStderr() {
  const std::lock_guard lock(drawing);
  if (--holders > 0) return;
  dup2(kRealStderr, STDERR_FILENO);
  std::string text(size_t{1} << 16, '\0');
  text.resize(std::max<ssize_t>(read(held_back[0], text.data(), text.size()), 0));
  std::ranges::for_each(held_back, close);
  std::fputs(printable(text).c_str(), stderr);
}

int error_descriptor() { return kRealStderr; }

}  // namespace hellpk::cli

#include "cli/base/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <stdexcept>
#include <string_view>

#include "cli/base/console.h"
#include "cli/command.h"

namespace hellpk::cli {
namespace {

std::atomic<bool> interrupted;
std::atomic<int> at_once;

void on_signal(int signal) {
  if (signal == SIGPIPE || !(interrupted.exchange(true) || at_once > 0)) return;
  constexpr std::string_view kMessage = "hellpk: interrupted\n";
  [[maybe_unused]] auto written = write(error_descriptor(), kMessage.data(), kMessage.size());
  _exit(static_cast<int>(ExitStatus::kError));
}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};  // No SA_RESTART: a write to a full pipe has to wake up.
  action.sa_handler = on_signal;
  for (int signal : {SIGINT, SIGTERM, SIGPIPE}) sigaction(signal, &action, nullptr);
}

void interrupt() { interrupted = true; }

void check_for_interrupt() {
  if (interrupted) throw std::runtime_error("interrupted");
}

InterruptAtOnce::InterruptAtOnce() {
  check_for_interrupt();
  ++at_once;
}

InterruptAtOnce::~InterruptAtOnce() { --at_once; }

}  // namespace hellpk::cli

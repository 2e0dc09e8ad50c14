// Holds back Ctrl-C, so that the connection stays usable for cleaning up.
#pragma once

#include <array>
#include <csignal>

namespace hellpk::cli::repack {

// The first signal is passed on when this object goes away. Repeating it ends the process.
class DelayedInterrupt {
 public:
  DelayedInterrupt() {
    noted_ = 0;
    struct sigaction action {};
    action.sa_handler = [](int signal) { noted_ = signal; };
    action.sa_flags = SA_RESETHAND;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
  }

  ~DelayedInterrupt() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
    if (noted_ != 0) raise(noted_);
    noted_ = 0;
  }

  DelayedInterrupt(const DelayedInterrupt&) = delete;
  DelayedInterrupt& operator=(const DelayedInterrupt&) = delete;

  static bool is_pending() { return noted_ != 0; }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM};
  static inline volatile sig_atomic_t noted_ = 0;
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace hellpk::cli::repack

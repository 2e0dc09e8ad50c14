// --wait bounds the waiting of a whole run, however many tables it is spread over.
#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>

namespace hellpk::cli {

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class Patience {
 public:
  using Duration = std::chrono::milliseconds;

  explicit Patience(int seconds) : left_(std::chrono::seconds(seconds)) {}

  // How long the next wait may take. Once the time is used up, a table that is held only for a
  // moment should still pass. So a grace remains, which halves with each wait that uses it.
  Duration limit() const {
    const std::lock_guard lock(mutex_);
    return std::max({left_, grace_, Duration(1)});
  }

  void spend(Duration waited) {
    const std::lock_guard lock(mutex_);
    left_ -= waited;
    if (left_ < grace_) grace_ /= 2;
  }

 private:
  mutable std::mutex mutex_;
  Duration left_;
  Duration grace_ = std::chrono::seconds(1);
};

// Charges the time until its end, unless that is too short to have been more than round trips.
class Stopwatch {
 public:
  explicit Stopwatch(Patience& patience) : patience_(patience) {}
  ~Stopwatch() {
    const auto waited =
        std::chrono::ceil<Patience::Duration>(std::chrono::steady_clock::now() - start_);
    if (waited >= std::min(patience_.limit(), Patience::Duration(1000))) patience_.spend(waited);
  }

 private:
  Patience& patience_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace hellpk::cli

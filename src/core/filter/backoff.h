// Decides when probing is not worth its cost, because nearly every key passes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace hellpk::filter {

// All zeros is the initial state.
class Backoff {
 public:
  // Call once per lookup.
  bool should_probe() {
    if (probes_ >= kWindow) end_window();
    if (rest_ == 0) return true;
    --rest_;
    return false;
  }

  void record(uint64_t probes, uint64_t refusals) {
    probes_ += probes;
    refusals_ += refusals;
  }

 private:
  static constexpr uint64_t kWindow = 64;
  // A probe costs about this fraction of the scan that a refusal saves.
  static constexpr uint64_t kBreakEven = 16;
  static constexpr uint32_t kShortestRest = 64;
  static constexpr uint32_t kLongestRest = 4096;

  void end_window() {
    const bool paid = refusals_ * kBreakEven >= probes_;
    rest_ = last_rest_ = paid ? 0 : std::clamp(2 * last_rest_, kShortestRest, kLongestRest);
    probes_ = refusals_ = 0;
  }

  uint64_t probes_;
  uint64_t refusals_;
  uint32_t rest_;
  uint32_t last_rest_;
};

}  // namespace hellpk::filter

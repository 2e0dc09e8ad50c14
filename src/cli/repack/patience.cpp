#include "cli/repack/patience.h"

namespace hellpk::cli::repack {

bool Patience::allows_older_transaction() {
  last_sample_.reset();
  periods_without_gain_ = 0;
  if (!waiting_since_) waiting_since_ = Clock::now();
  return Clock::now() - *waiting_since_ < limit_;
}

// One burst of writes may be worked off in the end, so the log has to grow in several periods
// running. A batch leaves the log only when it commits, so a period lasts until one has.
bool Patience::allows(Backlog backlog) {
  constexpr int kPeriods = 3;
  const Clock::time_point now = Clock::now();
  if (last_sample_) {
    const auto& [then, before] = *last_sample_;
    if (now - then < limit_ / kPeriods || backlog.first == before.first) return true;
    periods_without_gain_ = backlog.size < before.size ? 0 : periods_without_gain_ + 1;
  }
  last_sample_ = {now, backlog};
  return periods_without_gain_ < kPeriods;
}

}  // namespace hellpk::cli::repack

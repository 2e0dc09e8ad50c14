// Ends the two waits that pg_repack itself would keep up for ever.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace hellpk::cli::repack {

// The entries of pg_repack's log that it has yet to replay.
struct Backlog {
  int64_t first = 0;
  int64_t size = 0;
};

// pg_repack swaps the tables only once it has replayed nearly all of its log, and every transaction
// that is older than its copy has ended.
class Patience {
 public:
  explicit Patience(std::chrono::seconds limit) : limit_(limit) {}

  // To be called whenever pg_repack has caught up, but finds an older transaction still open.
  bool allows_older_transaction();
  // To be called often while it replays. False once the log has not shrunk for the whole limit.
  bool allows(Backlog backlog);

 private:
  using Clock = std::chrono::steady_clock;

  struct Sample {
    Clock::time_point time;
    Backlog backlog;
  };

  const std::chrono::milliseconds limit_;
  std::optional<Clock::time_point> waiting_since_;
  std::optional<Sample> last_sample_;
  int periods_without_gain_ = 0;
};

}  // namespace hellpk::cli::repack

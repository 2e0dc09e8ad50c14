// Keeps batches of differences. Beyond the first megabytes they go to a temporary file, so that
// memory does not grow with their number. Several threads may use it at once.
#pragma once

#include <cstdio>
#include <memory>
#include <mutex>

#include "cli/compare/difference.h"

namespace hellpk::cli {

class Spool {
 public:
  struct Batch {
    bool is_in_file = false;
    off_t offset = 0;
    size_t size = 0;
    size_t count = 0;
  };

  Batch write(const Differences& differences);
  Differences read(Batch batch) const;

 private:
  mutable std::mutex mutex_;
  std::string memory_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};  // made on first use
  off_t end_ = 0;
};

}  // namespace hellpk::cli

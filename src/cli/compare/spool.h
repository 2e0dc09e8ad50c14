// Keeps batches of differences in a temporary file, so that memory does not grow with their number.
#pragma once

#include <cstdio>
#include <memory>

#include "cli/compare/difference.h"

namespace hellpk::cli {

class Spool {
 public:
  // Where a batch lies in the file.
  struct Batch {
    off_t offset = 0;
    size_t size = 0;
  };

  Batch write(const Differences& differences);
  Differences read(Batch batch) const;

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};  // made on first use
  off_t end_ = 0;
};

}  // namespace hellpk::cli

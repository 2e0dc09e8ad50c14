// Prefetches into the CPU's cache the rows that a scan of shared buffers will return next.
#pragma once

#include <algorithm>

#include "pg/base/server.h"

namespace hellpk::pg {

// A heap page fills from its end, so a scan moves down through each page and then jumps, which
// the CPU does not foresee. It is told only addresses. A prefetch cannot fault, so a wrong guess
// costs nothing but time.
class ReadAhead {
 public:
  // `address` lies at about the same place in each row.
  void pass(uintptr_t address) {
    const uintptr_t descent = previous_ - address;
    const bool is_same_page = descent > 0 && descent <= kLongestRow;
    if (is_same_page) {
      row_size_ = descent;
    } else {
      start_page(address);
    }
    previous_ = address;
    is_scan_ = is_same_page;

    const size_t lines = std::min(lines_left_, kPace * (row_size_ / kLine + 1));
    uintptr_t next = next_;
    for (size_t i = 0; i < lines; ++i, next += step_) {
      __builtin_prefetch(reinterpret_cast<const void*>(next));
    }
    next_ = next;
    lines_left_ -= lines;
  }

 private:
  static constexpr uintptr_t kLine = 64;
  static constexpr uintptr_t kLongestRow = BLCKSZ / 4;  // longer ones are TOASTed
  static constexpr size_t kPace = 2;                    // bytes fetched for each byte passed

  // Buffers are handed out in order, so pages that were read or written together often lie one
  // above the other. While they do, the page to fetch is the next one.
  void start_page(uintptr_t address) {
    const bool pages_ascend = address - previous_ < uintptr_t{2} * BLCKSZ;
    next_ = address + row_size_;
    step_ = pages_ascend ? kLine : -kLine;
    lines_left_ = is_scan_ ? BLCKSZ / kLine : 0;
  }

  uintptr_t previous_ = 0;
  uintptr_t row_size_ = 0;
  bool is_scan_ = false;  // as opposed to rows from all over the table
  uintptr_t next_ = 0;
  uintptr_t step_ = 0;
  size_t lines_left_ = 0;
};

}  // namespace hellpk::pg

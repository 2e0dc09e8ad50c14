// Prefetches into the CPU's cache the rows that a scan of shared buffers will return next.
#pragma once

#include <algorithm>

#include "pg/base/server.h"

namespace hellpk::pg {

// A heap page fills from its end, so a scan moves down through each page and then jumps, which
// the CPU does not foresee. This class is told only addresses. A prefetch cannot fault, so a wrong
// guess costs nothing but time.
class ReadAhead {
 public:
  // `address` lies at about the same place in each row.
  void pass(uintptr_t address) {
    const uintptr_t descent = previous_ - address;
    const bool is_next_row = descent > 0 && descent <= kLongestRow;
    if (is_next_row) {
      row_size_ = descent;
    } else {
      // Buffers are handed out in order, so pages that were read or written together often lie one
      // above the other. While they do, the rows to fetch are those of the next page.
      pages_ascend_ = address - previous_ < uintptr_t{2} * BLCKSZ;
      next_ = address + row_size_;
      page_above_end_ = next_ + BLCKSZ;
    }
    // Two jumps in a row mean rows from all over the table.
    const bool is_scan = is_next_row || was_next_row_;
    was_next_row_ = is_next_row;
    previous_ = address;
    if (!is_scan) return;

    const uintptr_t most = kPace * (row_size_ + kLine);
    uintptr_t next = next_;
    if (pages_ascend_) {
      for (const uintptr_t end = std::min(next + most, page_above_end_); next < end;
           next += kLine) {
        __builtin_prefetch(reinterpret_cast<const void*>(next));
      }
    } else {
      for (const uintptr_t end = std::max(next - most, address - kLead); next > end;
           next -= kLine) {
        __builtin_prefetch(reinterpret_cast<const void*>(next));
      }
    }
    next_ = next;
  }

 private:
  static constexpr uintptr_t kLine = 64;
  static constexpr uintptr_t kLongestRow = BLCKSZ / 4;  // longer ones are TOASTed
  static constexpr uintptr_t kLead = BLCKSZ / 2;        // how far below the row to fetch
  static constexpr uintptr_t kPace = 3;                 // bytes fetched for each byte passed

  uintptr_t previous_ = 0;
  uintptr_t row_size_ = 0;
  uintptr_t next_ = 0;  // the next line to fetch
  uintptr_t page_above_end_ = 0;
  bool pages_ascend_ = false;
  bool was_next_row_ = false;
};

}  // namespace hellpk::pg

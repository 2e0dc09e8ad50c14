// Sorts items by the bytes of their keys, in fixed memory: runs small enough for the processor's
// cache, then a merge. The server's sort would cost more than the scan that feeds it:
// pg/reconcile/README.md has the figures.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/reconcile/item.h"
#include "core/reconcile/workspace.h"

namespace hellpk::reconcile {

class Sorter {
 public:
  Sorter(Workspace& workspace, size_t digest_size)
      : workspace_(workspace), digest_size_(digest_size) {}

  void add(const Item& item);
  uint64_t bytes() const { return bytes_; }

  // After finish(), next() yields each item once. An item lasts until the next call.
  void finish();
  std::optional<Item> next();

  void clear();

 private:
  static constexpr size_t kMaxRunSize = size_t{2} << 20;

  // `window` is eight bytes of the key as a number, which settles most comparisons.
  struct Entry {
    uint64_t window;
    const char* record;
  };
  struct Run {
    uint32_t chunk;
    uint32_t end_chunk;
  };
  struct Cursor {
    Run run;
    char* buffer = nullptr;
    std::string_view unread{};
    Item item{};
    uint64_t window = 0;
  };

  void sort(std::span<Entry> entries, size_t depth) const;
  void write_run();
  void end_run(uint32_t first_chunk);
  void free_run_buffer();
  void start_merge(size_t runs);
  void read_item(Cursor& cursor);
  void advance_least();
  void end_merge();

  Workspace& workspace_;
  size_t digest_size_;
  uint64_t bytes_ = 0;
  std::pmr::string shared_prefix_{workspace_.memory()};  // of the keys of all runs

  size_t records_capacity_ = std::min(workspace_.sort_budget() / 2, kMaxRunSize);
  char* records_ = nullptr;
  size_t records_size_ = 0;
  std::pmr::vector<Entry> entries_{workspace_.memory()};

  Spool spool_{workspace_};
  std::pmr::vector<Run> runs_{workspace_.memory()};
  size_t merged_runs_ = 0;
  std::pmr::vector<Cursor> cursors_{workspace_.memory()};
  std::pmr::vector<Cursor*> heap_{workspace_.memory()};
  bool yielded_ = false;
};

}  // namespace hellpk::reconcile

// A table's heap pages, as places for a new row.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <storage/block.h>
#include <utils/relcache.h>
}

namespace hellpk::pg {

// Serves one statement, whose lock keeps the table from being truncated meanwhile. Any block may
// be given, also one that no longer exists.
class HeapPages {
 public:
  HeapPages(Relation table, size_t reserved_space);

  // Sets the size that the calls below go by.
  void expect_row(size_t size);

  // How many such rows the page has room for.
  size_t room_on(BlockNumber block);
  // False if the free space map knows the page to be full. It does not read the page.
  bool may_be_open(BlockNumber block) const;
  size_t room_if_open(BlockNumber block) { return may_be_open(block) ? room_on(block) : 0; }

  // By the rows of the page that was read last.
  size_t rows_per_page() const;

  // A page on which deleted rows left much room, or InvalidBlockNumber.
  BlockNumber find_vacated();
  // The table's last page if that is empty, or else a new one.
  BlockNumber find_empty();

 private:
  struct State {
    size_t free_space;
    size_t rows;
    bool has_gaps;  // empty, or with line pointers that deleted rows left
  };

  bool exists(BlockNumber block);
  State inspect(BlockNumber block);
  size_t room_in(const State& page, size_t row_size) const;
  void record(BlockNumber block, size_t free_space) const;

  Relation table_;
  size_t reserved_;       // what the fillfactor keeps free on each page
  size_t reusable_from_;  // the free space from which any parent may claim a page
  size_t row_size_ = 0;
  size_t mean_row_size_ = 0;
  BlockNumber known_blocks_ = 0;
};

}  // namespace hellpk::pg

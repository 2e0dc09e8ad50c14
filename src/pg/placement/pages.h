// A table's heap pages, as places for a new row.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <storage/block.h>
#include <storage/buf.h>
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

  // A page, and the buffer that it was last seen in, if any.
  struct Recent {
    BlockNumber block;
    Buffer buffer;
  };

  // The test that most rows end with, so it reads no more than the page's header.
  bool has_room(Recent& page);
  // How many such rows the page has room for.
  size_t room_on(BlockNumber block);
  // No less than that, by the free space map. It does not read the page.
  size_t most_room_on(BlockNumber block) const;
  size_t room_if_open(BlockNumber block) { return most_room_on(block) > 0 ? room_on(block) : 0; }

  // By the rows of the page that room_on() read last.
  size_t rows_per_page() const;

  // A page on which deleted rows left much room, or InvalidBlockNumber.
  BlockNumber find_vacated();
  // The table's last page if that is empty, or else a new one.
  BlockNumber find_empty();

 private:
  struct State {
    size_t free_space;
    size_t mean_row_size;  // 0 if it is empty
  };

  bool exists(BlockNumber block);
  template <typename Look>
  auto read(BlockNumber block, const Look& look) const;
  size_t room_in(const State& page, size_t row_size) const;
  size_t room_or_record(BlockNumber block, const State& page) const;
  void record(BlockNumber block, size_t free_space) const;

  Relation table_;
  size_t reserved_;       // what the fillfactor keeps free on each page
  size_t reusable_from_;  // the free space from which any parent may claim a page
  size_t row_size_ = 0;
  size_t mean_row_size_ = 0;
  BlockNumber known_blocks_ = 0;
};

}  // namespace hellpk::pg

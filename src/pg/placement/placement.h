// Chooses the heap page for a new row. README.md explains the rule. It is only ever a hint.
#pragma once

#include "pg/placement/position.h"

extern "C" {
#include <storage/block.h>
#include <utils/relcache.h>
}

namespace hellpk::pg {

// Serves one statement, whose lock keeps the table from being truncated meanwhile.
class Placer {
 public:
  Placer(Relation table, Oid index, size_t reserved_space);

  // False where the heap would not listen, or there is no index to find neighbours by.
  bool works() const;

  // Makes the heap try first, for its next row, a page that holds rows near this position.
  // Requires works().
  void aim(const Position& position, size_t row_size);

 private:
  struct PageState {
    size_t free_space;
    size_t rows;
    size_t mean_row_size;
    bool has_gaps;  // empty, or with gaps that deleted rows left
  };

  bool exists(BlockNumber block);
  PageState inspect(BlockNumber block) const;
  bool has_room(const PageState& page, size_t row_size) const;
  BlockNumber page_of_neighbour(const Position& position, size_t row_size);
  BlockNumber unclaimed_page();
  void record(BlockNumber block, size_t free_space) const;

  Relation table_;
  Oid index_;
  size_t reserved_;       // what the fillfactor keeps free on each page
  size_t reusable_from_;  // the free space from which any key range may claim a page
  BlockNumber known_blocks_ = 0;
};

}  // namespace hellpk::pg

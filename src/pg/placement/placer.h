// Chooses the heap page for a new row. README.md explains the rule. It is only ever a hint.
#pragma once

#include "pg/placement/layout.h"
#include "pg/placement/pages.h"

namespace hellpk::pg {

class Neighbours;

// Serves one statement, which must hold the table's lock for inserting.
class Placer {
 public:
  Placer(Relation table, const Layout& layout);

  // False where the heap would not listen, or there is no index to find neighbours by.
  bool works() const;

  // Makes the heap try first, for its next row, a page that holds rows near this position.
  // Requires works().
  void aim(Values position, size_t row_size);

 private:
  struct Siblings {
    BlockNumber open_page;
    size_t count;  // whole only with `all_seen`
    bool all_seen;
  };

  BlockNumber choose(Relation index, Values position, uint64 parent, size_t rows_placed);
  Siblings look_at_siblings(const Neighbours& neighbours, uint64 parent);
  BlockNumber roomiest_page(const Neighbours& neighbours);
  BlockNumber page_to_share(const Neighbours& neighbours, uint64 parent, size_t siblings);

  Relation table_;
  Oid index_;
  bool has_hidden_order_;
  bool position_may_change_;
  ParentHash parent_of_;
  HeapPages pages_;
};

}  // namespace hellpk::pg

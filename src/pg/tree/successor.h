// Writes a tree's next header, and moves the tree between its files so that space comes back.
// REQUIRES, throughout: the tree's refresh lock, and the latest header.
#pragma once

#include "pg/tree/log.h"

extern "C" {
#include <nodes/pg_list.h>
}

namespace hellpk::pg::tree {

class Successor {
 public:
  // Seals the log: the new header must account for all that the log's snapshot sees.
  Successor(const Store& store, const Header* previous, Log& log, bool keeps_nodes);

  // If so, no old node may be referred to.
  bool moves_nodes() const { return moves_nodes_; }

  Address write_node(Bytes node);
  void finish();

  Header header;

 private:
  const Store& store_;
  const Header* previous_;
  bool moves_nodes_ = false;
  File file_;
  BlockNumber link_ = InvalidBlockNumber;
};

// Whether a new header is worth writing for the sake of space alone.
bool needs_upkeep(const Store& store, const Header& header, const Log& log);

// The files (OIDs) that the header has left and that are not yet empty.
List* files_left_behind(const Store& store, const Header& header);

// Empties those that no snapshot needs.
void reclaim_space(const Store& store, const Header& header);

}  // namespace hellpk::pg::tree

// The stored form of a tree's header and nodes. README.md describes it.
#pragma once

#include "pg/tree/key_layout.h"
#include "pg/tree/store.h"

extern "C" {
#include <datatype/timestamp.h>
}

namespace hellpk::pg::tree {

// The rows from one key up to the next entry's key.
struct Summary {
  Bytes key;  // stored form; empty at the start of the table
  Fingerprint fingerprint;
  Bytes states;    // of the user's aggregates
  int64 node = 0;  // the slot of the node that splits these rows; 0 for a leaf
};

struct Header {
  uint64 table_stamp = 0;
  uint64 aggregates_stamp = 0;
  TimestampTz refreshed_at = 0;
  int64 next_node = 1;
  int64 stored_bytes = 0;
  int height = 0;  // levels of nodes above the leaves
  Summary root;
  const char* failure = nullptr;  // why the last background refresh gave up

  // Where it was read from.
  ItemPointerData address{};
  bool is_own = false;
};

// Null if there is none in a format that this release knows. In the current memory context.
Header* read_header(Store& store);
void write_header(Store& store, const Header& header);

// A node is its entries' summaries, the first without its key, which is the node's own.
void put_summary(const Summary& summary, bool with_key, ByteBuffer& out);

// The result points into the reader's bytes.
Summary take_summary(ByteReader& in, bool with_key);

}  // namespace hellpk::pg::tree

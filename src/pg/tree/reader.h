// Range queries over a table's stored fingerprint tree, exact for one snapshot.
#pragma once

#include "core/fingerprint/fingerprint.h"
#include "pg/base/byte_buffer.h"
#include "pg/base/callback.h"
#include "pg/base/server.h"

extern "C" {
#include <nodes/pg_list.h>
#include <utils/snapshot.h>
}

namespace hellpk::pg::tree {

class Tree;
struct Entry;
class LeafCutter;

// The values of all the primary key's columns, never toasted. Keys order as the key's index does.
using Key = const Datum*;

struct Boundary {
  Key key;  // null before the first leaf; need not be the key of a row
  fingerprint::Fingerprint before;
};

// Keys that it hands out stay valid until close(), except those passed to a visitor.
class Reader {
 public:
  // Null when the table has no tree, or the tree is not exact for this snapshot, or would be
  // the slower way: scan instead.
  // Needs SELECT on all rows. The reader lives in a child of the current memory context, and what
  // it holds open belongs to the current resource owner, which must be current again at close().
  // After an error in any method, only close() may be called.
  static Reader* open(Oid table, Snapshot snapshot);
  void close();

  fingerprint::Fingerprint total();

  // The rows whose key is less than `key`. Reads no row when `key` begins a leaf. Where leaves
  // begin depends on the keys' hashes, so trees over like tables share nearly all boundaries.
  fingerprint::Fingerprint before(Key key);

  // The start of the leaf that holds the row of this rank, for 0 <= rank < total().count. Or of an
  // earlier one, at most `slack` rows before that row, if that saves loading a node.
  Boundary boundary_near(int64 rank, int64 slack);

  // The rows with lower <= key < upper, in key order, each with its hash, until `visit` returns
  // false. Null is no bound.
  void for_each_row(Key lower, Key upper, Callback<bool(Key, const fingerprint::Sum&)> visit);

  int compare(Key left, Key right) const;

 private:
  explicit Reader(Tree* tree) : tree_(tree) {}

  void bring_up_to_date(Entry& entry);
  bool has_children(Entry& entry);
  void recut(Entry& leaf);
  std::span<const fingerprint::Fingerprint> sums_before_children(Entry& entry);
  void forget_some_nodes();
  fingerprint::Fingerprint read_up_to(std::span<const Datum> key, std::span<const Datum> start,
                                      fingerprint::Fingerprint sum);
  std::span<const Datum> bound(Key key) const;

  Tree* tree_;
  LeafCutter* cutter_ = nullptr;
  ByteBuffer last_key_;  // stored form of the last one that fell within a leaf
  fingerprint::Fingerprint before_last_key_;
  List* forgettable_ = NIL;  // entries whose loaded node holds only stored leaves
};

}  // namespace hellpk::pg::tree

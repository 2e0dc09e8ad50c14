// Cuts a run of rows into leaves.
#pragma once

#include "pg/tree/tree.h"

namespace hellpk::pg::tree {

// A leaf begins at a key whose hash says so. Trees over like tables therefore share boundaries,
// whatever order their rows arrived in, and comparing them reads few rows.
class LeafCutter {
 public:
  // The summary is valid during the call only.
  using Emit = Callback<void(const Summary&)>;

  LeafCutter(Tree& tree, const Monoids& monoids);

  // Adds the rows of an old leaf, which follows those added before.
  void add_rows_of(const Entry& leaf, Emit emit);

  // Likewise, without reading them. REQUIRES: no monoids, and a leaf that needs no rows.
  void add_summary_of(const Entry& leaf, Emit emit);

  // Whether the rows since the last cut are too few to stand as a leaf of their own.
  bool wants_more_rows() const;

  // Makes a leaf of the rows since the last cut, if there are any.
  void cut(Emit emit);

 private:
  void start_at(Bytes key);
  bool begins_leaf(const Row& row);
  int compare_previous_key_with(const Row& row) const;

  Tree& tree_;
  const RowEncoder* key_encoder_;
  bool checks_order_;
  Accumulator states_;
  Fingerprint fingerprint_;
  ByteBuffer start_;
  ByteBuffer key_;
  ByteBuffer previous_key_;
  ByteBuffer encoded_key_;
};

}  // namespace hellpk::pg::tree

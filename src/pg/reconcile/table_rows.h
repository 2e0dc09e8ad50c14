// A table's rows as a set of items: read by a scan, or through its stored tree.
#pragma once

#include "core/reconcile/native/encoding.h"
#include "core/reconcile/sorted_store.h"
#include "pg/encoding/table_scan.h"
#include "pg/reconcile/key_codec.h"
#include "pg/tree/reader.h"

namespace hellpk::pg::reconcile {

// The rows with lower <= key < upper. Null is no bound.
struct KeyRange {
  tree::Key lower = nullptr;
  tree::Key upper = nullptr;
};

// All calls are made with the handle's resource owner current.
class TableRows {
 public:
  // The table is locked, and the snapshot is registered for this object to unregister.
  // NIL in `scan` stands for the primary key, and for all columns.
  TableRows(ServerWorkspace& workspace, const TableScan& scan, const NativeOptions& options);

  // See NativeOptions::schema.
  uint32_t schema() const;
  KeyCodec& keys() { return keys_; }
  bool uses_tree() const { return tree_ != nullptr; }

  // `range`, if given, is all that the filter selects, so that a tree can do without the filter.
  ItemStore& open(bool may_use_tree, const std::optional<KeyRange>& range);
  // Gives up the tree, if any.
  ItemStore& scan();
  void close();

 private:
  void refuse_equal_keys();

  ServerWorkspace& workspace_;
  TableScan scan_;
  NativeOptions options_;
  KeyCodec keys_;
  tree::Reader* tree_ = nullptr;
};

}  // namespace hellpk::pg::reconcile

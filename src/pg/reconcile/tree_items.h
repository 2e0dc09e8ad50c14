// A stored fingerprint tree as the engine's storage. Its keys order as the primary key's index
// does.
#pragma once

#include <memory_resource>
#include <vector>

#include "core/reconcile/item_store.h"
#include "pg/reconcile/table_rows.h"

namespace hellpk::pg::reconcile {

class TreeItems final : public ItemStore {
 public:
  TreeItems(ServerWorkspace& workspace, tree::Reader& reader, TableRows& rows, KeyRange range);

  Position end() override { return end_; }
  bool can_order(std::string_view key) override;
  int compare(std::string_view a, std::string_view b) override;
  Position seek(const Position& from, std::string_view key) override;
  Item next(Position& at, const Position& to) override;
  Cut<Position> cut(const Position& from, const Position& to, uint64_t rank) override;
  bool is_in_byte_order() const override { return false; }
  ItemStore& in_byte_order() override { return rows_.scan(); }
  bool is_overworked() const override;

 private:
  struct Row {
    size_t key_offset;
    size_t key_size;
    DigestBytes digest;
    Fingerprint before;
  };

  template <typename Body>
  auto in_scratch_context(Body body);
  tree::Boundary boundary_near(uint64_t rank, uint64_t slack);
  const Row& row_at(uint64_t rank, uint64_t end_rank);
  void read_window(uint64_t rank, uint64_t end_rank);
  std::string_view key_of(const Row& row) const {
    return {window_keys_.data() + row.key_offset, row.key_size};
  }

  tree::Reader& reader_;
  TableRows& rows_;
  KeyCodec& keys_ = rows_.keys();
  MemoryContext scratch_context_;
  Fingerprint below_;  // the rows before the range, from which all positions count
  Position end_;
  // Consecutive rows, last read.
  std::pmr::vector<Row> window_;
  Buffer window_keys_;
  uint64_t effort_ = 0;
};

}  // namespace hellpk::pg::reconcile

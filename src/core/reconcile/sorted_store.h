// A set that is filled once, in any order, and then read in the order of its keys' bytes. The
// items may spill to the workspace's file; a sparse index of running sums stays in memory.
#pragma once

#include <array>
#include <optional>

#include "core/reconcile/item_store.h"
#include "core/reconcile/sorter.h"
#include "core/reconcile/workspace.h"

namespace hellpk::reconcile {

class SortedStore final : public ItemStore {
 public:
  SortedStore(Workspace& workspace, size_t digest_size)
      : workspace_(workspace), digest_size_(digest_size) {}

  void add(const Item& item) { sorter_.add(item); }
  // Ends the filling. Keeps one item for each key, and returns a key that had several, if any.
  std::optional<std::string_view> finish();
  void clear();

  Position end() override { return end_; }
  bool can_order(std::string_view) override { return true; }
  int compare(std::string_view a, std::string_view b) override { return a.compare(b); }
  Position seek(const Position& from, std::string_view key) override;
  Item next(Position& at, const Position& to) override;
  Cut<Position> cut(const Position& from, const Position& to, uint64_t rank) override;
  bool is_in_byte_order() const override { return true; }
  ItemStore& in_byte_order() override { return *this; }

 private:
  struct Checkpoint {
    Position at;
    uint32_t key_size;
    size_t key_offset;
  };
  struct CachedChunk {
    uint32_t chunk = UINT32_MAX;
    std::string_view bytes;
    char* buffer = nullptr;
  };

  std::string_view key_of(const Checkpoint& checkpoint) const {
    return {checkpoint_keys_.data() + checkpoint.key_offset, checkpoint.key_size};
  }
  template <typename Predicate>
  Position leap(const Position& from, Predicate is_passed) const;
  std::string_view load(uint32_t chunk);
  Item peek(const Position& at);
  void step(Position& at, const Item& item);

  Workspace& workspace_;
  size_t digest_size_;
  Sorter sorter_{workspace_, digest_size_};
  Spool spool_{workspace_};
  Position end_;
  std::pmr::vector<Checkpoint> checkpoints_{workspace_.memory()};
  std::pmr::string checkpoint_keys_{workspace_.memory()};
  std::pmr::string repeated_key_{workspace_.memory()};
  // Neighbouring chunks never evict each other, so two adjacent items can be held at once.
  std::array<CachedChunk, 2> cache_;
};

}  // namespace hellpk::reconcile

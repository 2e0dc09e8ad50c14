// Looks in all partitions for other rows with the keys of given rows. README.md says why it is
// safe.
#pragma once

#include <span>

#include "pg/prefilter/index/partitions.h"

extern "C" {
#include <access/relscan.h>
#include <executor/tuptable.h>
#include <utils/snapshot.h>
}

namespace hellpk::pg::prefilter {

// Until this transaction ends, no other gets past the start of a check.
void hold_off_checks(Oid index);

// Raises an error for a partition in which keys cannot be checked.
void require_checkable(const Partition& partition, const GlobalIndex& index);

// Takes rows in batches, so that each partition is opened once for many. It raises unique_violation
// for a duplicate, at the latest in check().
//
// REQUIRES: the rows are in their table and its indexes before the checker is made.
class Checker {
 public:
  // With a snapshot, only the rows that it sees count. With none, all rows count that are live or
  // may become so, and the checker waits to find out.
  Checker(const GlobalIndex& index, Snapshot snapshot);

  List* leaves() const { return leaves_; }
  bool covers(Oid leaf) const { return list_member_oid(leaves_, leaf); }

  // Those that are no longer live are passed over.
  void add_rows(Oid leaf, std::span<ItemPointerData> addresses);
  // All of a partition's rows, but for those that `checked` saw, if that is given.
  // Returns how many.
  int64_t add_partition(Oid leaf, Snapshot checked);

  void check();
  // Checks what is left, and frees the checker's memory.
  void finish();

 private:
  struct Row {
    uint64_t hash;
    Datum* values;
    Oid leaf;
    ItemPointerData address;
    bool in_doubt;
  };

  void add(Relation leaf, const KeyColumns& key, HeapTuple row);
  void check_if_full();
  void search_partition(Oid leaf, Snapshot now);
  void search_btree(Oid leaf, std::span<Row*> candidates, Snapshot now);
  void judge_version(Row& row, TupleTableSlot* other, Snapshot now);
  [[noreturn]] void report_duplicate(const Row& row) const;

  GlobalIndex index_;
  KeyTypes types_;
  Snapshot snapshot_;
  List* leaves_;
  MemoryContext memory_;
  MemoryContext batch_;  // the rows' values, and whatever a check allocates
  Row* rows_;
  size_t count_ = 0;
  size_t capacity_;
  // The first writer in progress that the present pass has met.
  SnapshotData blocker_{};
};

}  // namespace hellpk::pg::prefilter

// The one relation that holds every tree of the database: rows of (table, slot, bytes).
#pragma once

#include "pg/base/callback.h"
#include "pg/base/own_objects.h"
#include "pg/tree/stored_value.h"

extern "C" {
#include <access/skey.h>
#include <executor/tuptable.h>
#include <storage/itemptr.h>
#include <storage/lock.h>
#include <utils/relcache.h>
#include <utils/snapshot.h>
}

namespace hellpk::pg::tree {

// Nodes take the slots from 1 up.
inline constexpr int64 kAllChangedSlot = -2;  // any row here outdates the whole tree
inline constexpr int64 kLogSlot = -1;
inline constexpr int64 kHeaderSlot = 0;

// What a row adds to the store and its index beyond its own bytes, near enough.
inline constexpr int64 kRowOverhead = 76;

struct StoredRow {
  ItemPointerData address;
  bool is_own;  // written by the current transaction
  Bytes bytes;  // valid during the visit
};

// One table's rows of the store.
class Store {
 public:
  Store(Oid table, Snapshot snapshot, LOCKMODE lock);
  void close();

  // Visits the rows of a slot until `visit` returns false.
  void read(int64 slot, Callback<bool(const StoredRow&)> visit);

  // Visits the transaction that wrote each row of the log.
  void for_each_log_writer(Callback<void(TransactionId)> visit);

  void insert(int64 slot, Bytes bytes);
  void remove(ItemPointerData address);
  void remove_all();

  // The next table after this one that has rows; InvalidOid if there is none.
  Oid next_table();

 private:
  void scan(ScanKey keys, int count, Callback<bool(TupleTableSlot*)> visit);

  Oid table_;
  Snapshot snapshot_;
  Relation heap_;
  MemoryContext context_ = CurrentMemoryContext;
  Relation index_ = nullptr;  // opened, with the slot, by the first scan
  TupleTableSlot* row_ = nullptr;
};

}  // namespace hellpk::pg::tree

// A stored tree as one snapshot sees it, with the logged keys that mark which leaves are outdated.
#pragma once

#include "pg/tree/format.h"
#include "pg/tree/monoids.h"
#include "pg/tree/row_cursor.h"

namespace hellpk::pg::tree {

struct ChangedKey {
  ChangedKey* next;
  KeyPrefix key;
};

struct Branch;

struct Entry {
  Summary summary;  // true only if `changes` is null
  KeyRange range;
  ChangedKey* changes = nullptr;  // one list through the logged keys in its range
  Branch* node = nullptr;         // while loaded

  bool is_outdated() const { return changes != nullptr; }
  bool is_leaf() const { return summary.node == 0; }
};

// A loaded node.
struct Branch {
  MemoryContext memory;
  std::span<Entry> entries{};
  ItemPointerData address{};
  int64 stored_bytes = 0;
  std::span<Fingerprint> before{};  // for the reader: sums of the first 0, 1, ... entries
};

enum class State { kReady, kBehind, kUnbuilt, kStale, kFailed, kDisabled, kUnsupported };

const char* name_of(State state);

// Lives in a memory context of its own, and holds relations open under the resource owner.
class Tree {
 public:
  enum class Purpose { kRead, kRefresh };

  // Null if no tree is defined. Checks no privilege; the table must be locked. A refresh holds the
  // tree's lock and passes no snapshot.
  static Tree* open(Oid table, Snapshot snapshot, Purpose purpose);
  void close();

  // Compiles the user's aggregates, and finds the tree stale if they have changed.
  // Call it within as_table_owner().
  void use_monoids();

  // Loads the node below an entry if need be, and hands each logged key down.
  std::span<Entry> children(Entry& entry);

  size_t child_holding(std::span<const Entry> entries, KeyPrefix key) const;

  // Frees the node below an entry, after those below that. If the entry is outdated, the node
  // cannot be loaded again.
  static void release(Entry& entry);

  // Covers the range in key order: with `whole` for each entry that is up to date and lies
  // within it, and `part` for the ranges of rows that remain. It can be called once.
  void cover(const KeyRange& range, Callback<void(const Summary&)> whole,
             Callback<void(const KeyRange&)> part);

  RowCursor& rows();

  State state() const { return state_; }
  const char* reason() const { return reason_; }    // a sentence, unless it is ready
  const Header* header() const { return header_; }  // null if it has never been built
  const Monoids& monoids() const { return monoids_; }

  // The log as far as it was read: to its end, unless the tree is behind.
  struct Log {
    int64 keys = 0;
    int64 bytes = 0;
    List* rows = NIL;  // ItemPointer, for a refresh
  };
  const Log& log() const { return log_; }

  MemoryContextData* const memory = CurrentMemoryContext;
  RelationData* const table;
  const TableFacts facts;
  SnapshotData* const snapshot;
  const KeyLayout layout;  // these two are empty if the table can have no tree
  const KeyOrder order;

  // What a refresh rewrites.
  Store store;
  Entry root{};

 private:
  Tree(Relation table, const Trigger* trigger, const TableFacts& facts, Snapshot snapshot,
       Purpose purpose);
  void distrust(State state, const char* reason);
  void judge(Purpose purpose);
  void read_log(Purpose purpose);
  void take_batch(Bytes batch);

  Oid caller_;
  const Trigger* trigger_;
  const Header* header_;
  State state_ = State::kReady;
  const char* reason_ = nullptr;
  Log log_;
  Monoids monoids_{};
  RowCursor* cursor_ = nullptr;
};

}  // namespace hellpk::pg::tree

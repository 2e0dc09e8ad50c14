// A stored tree as one snapshot sees it, with the logged changes that its nodes do not yet hold.
#pragma once

#include "pg/tree/change_batches.h"
#include "pg/tree/monoids.h"
#include "pg/tree/row_cursor.h"

namespace hellpk::pg::tree {

// What must come out true.
enum class Need {
  kFingerprints,
  kStates,  // of the user's aggregates, which cannot be subtracted from
  kLeaves,  // fingerprints, in leaves that are not too large
};

struct Branch;

struct Entry {
  // Takes these changes for its own, and adds their differences to its fingerprint.
  void apply(std::span<const Change*> within);

  // For a leaf, whether its rows must be read. For a node, whether some leaf's may have to be.
  bool needs_rows(Need need) const;

  bool is_leaf() const { return summary.node == 0; }

  Summary summary;
  KeyRange range;
  std::span<const Change*> changes{};
  int64 unhashed = 0;  // of those changes
  int64 inserts = 0;
  Branch* node = nullptr;  // while loaded
};

// A loaded node.
struct Branch {
  MemoryContext memory;
  std::span<Entry> entries{};
  int64 stored_bytes = 0;
  std::span<Fingerprint> before{};  // for the reader: sums of the first 0, 1, ... entries
};

enum class State { kReady, kBehind, kUnbuilt, kStale, kFailed, kDisabled, kUnsupported };

const char* name_of(State state);

// Lives in a memory context of its own, and holds relations open under the resource owner.
class Tree {
 public:
  // Null if no tree is defined. They check no privilege, and the table must be locked.
  // This one reads the header only, so the tree may yet turn out not to be ready.
  static Tree* open(Oid table, Snapshot snapshot);
  // Judged, under a new snapshot. REQUIRES: the tree's refresh lock.
  static Tree* open_for_refresh(Oid table);
  void close();

  // For a long scan, which should not keep the files from being emptied.
  void close_store();

  // Compares the header with the catalogs and with the transaction's own doings.
  void judge();

  // Applies the pending changes to the root, if the tree is ready.
  // REQUIRES: judge(), and no node loaded.
  void read_log();

  // Compiles the user's aggregates, and finds the tree stale if they have changed.
  // Call it within as_table_owner().
  void use_monoids();

  // Loads the node below an entry if need be, and hands each change down.
  std::span<Entry> children(Entry& entry);

  size_t child_holding(std::span<const Entry> entries, KeyPrefix key) const;

  // Frees the node below an entry, after those below that.
  static void release(Entry& entry);

  // Covers the range in key order: with `whole` for each entry that lies within it and needs no
  // rows, and `part` for the leaves that remain, cut to the range. Stops if `part` returns false.
  void cover(const KeyRange& range, Need need, Callback<void(const Summary&)> whole,
             Callback<bool(const Entry&, const KeyRange&)> part);

  // REQUIRES: judge().
  RowCursor& rows();
  bool has_read_rows() const { return cursor_ != nullptr; }
  const TableFacts& facts() const { return *facts_; }

  State state() const { return state_; }
  const char* reason() const { return reason_; }    // a sentence, unless it is ready
  const Header* header() const { return header_; }  // may be null, unless it is ready
  const Monoids& monoids() const { return monoids_; }
  Log& log() { return *log_; }  // REQUIRES: a store

  MemoryContextData* const memory = CurrentMemoryContext;
  RelationData* const table;
  const TreeId id;
  SnapshotData* const snapshot;
  const KeyLayout layout;  // these two are empty if the table has no key that a tree could use
  const KeyOrder order;
  const std::optional<Store> store;
  Entry root{};

 private:
  Tree(Relation table, const Trigger* trigger, Snapshot snapshot, const TableFacts* facts);
  static Tree* open(Oid table, Callback<Tree*(Relation, const Trigger*)> construct);
  void open_store();
  void ask_for_build() const;
  void distrust(State state, const char* reason);
  void lock_predicates();
  Branch* load_node(const Entry& parent) const;
  void hand_down(Entry& parent) const;

  Oid caller_;
  const Trigger* trigger_;
  const TableFacts* facts_;
  bool is_for_refresh_;
  const Header* header_ = nullptr;
  File nodes_;
  Log* log_ = nullptr;
  State state_ = State::kReady;
  const char* reason_ = nullptr;
  Monoids monoids_{};
  RowCursor* cursor_ = nullptr;
};

}  // namespace hellpk::pg::tree

// The stored log of a tree: how writers append to it, and which of it a header has yet to merge.
#pragma once

#include "pg/tree/format.h"

namespace hellpk::pg::tree {

// What writers know of a tree's latest header. They learn of a change through announce().
struct Briefing {
  static Briefing of(const Header* header);
  friend bool operator==(const Briefing&, const Briefing&) = default;

  int log;
  int size_class;  // rows in hundreds of thousands, within limits
  uint64 hashing;
};

void announce(const Store& store);

// Every snapshot of this transaction sees the record, from its second command on.
Briefing append_to_log(const Store& store, Kind kind, Bytes bytes);

// A header's pending records, as one snapshot sees them.
class Log {
 public:
  // Without a header's places, every record is pending.
  Log(const Store& store, const Places* places, Snapshot snapshot);
  void close();

  // False if a file has been emptied, which a standby may replay under a query's feet.
  bool is_whole() const { return is_whole_; }

  // About how many full pages are pending.
  int64 pages() const;

  // Newest first, more or less, until `visit` returns false. It gets the invisible ones too.
  void read(Callback<bool(const Record&)> visit) const;

  // Has a serializable transaction conflict with each writer that it does not see.
  void conflict_with_writers(Relation table) const;

  // Whether a seal would bring a file nearer to being emptied.
  bool needs_upkeep() const;

  // For a header that holds all that the snapshot sees: sets what remains pending.
  // REQUIRES: the tree's refresh lock, since before the snapshot.
  void seal(Places& places, bool may_leave_file);

 private:
  bool read_file(int index, BlockNumber end, Callback<bool(const Record&)> visit) const;
  Pending seal_file(int index, uint64 token);
  bool should_switch() const;

  Store store_;
  Snapshot snapshot_;
  int current_ = 0;
  std::array<Pending, 2> pending_{};
  std::array<File, 2> files_{};  // those in use
  bool is_whole_ = true;
};

}  // namespace hellpk::pg::tree

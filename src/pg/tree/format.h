// The stored form of a tree's header and nodes. README.md describes it.
#pragma once

#include "pg/tree/key_layout.h"
#include "pg/tree/store.h"

extern "C" {
#include <access/transam.h>
#include <datatype/timestamp.h>
}

namespace hellpk::pg::tree {

// The rows from one key up to the next entry's key.
struct Summary {
  Bytes key;  // stored form; empty at the start of the table
  Fingerprint fingerprint;
  Bytes states;      // of the user's aggregates
  Address node = 0;  // that splits these rows; 0 for a leaf
};

// Which records of one log file the nodes do not yet hold.
struct Pending {
  bool is_in_use = false;  // if not, there are none, and no writer will add any
  Address seal = 0;        // those from this one's page on; 0 for all
  Bytes stragglers;        // and those at these addresses, each as a step from the one before
};

// Where the tree lies in its store. It carries over from each header to the next.
struct Places {
  uint64 sequence = 0;  // of the header
  uint64 token = 0;     // in its seals
  int log = 0;          // the file that writers use
  int nodes = 0;
  std::array<Pending, 2> pending{};
  // The other file of each pair can be emptied once every snapshot sees this transaction.
  FullTransactionId log_left_by = InvalidFullTransactionId;
  FullTransactionId nodes_left_by = InvalidFullTransactionId;
};

// Orders snapshots by the time that they were taken.
struct Moment {
  static Moment of(Snapshot snapshot) { return {snapshot->xmax, snapshot->xcnt}; }
  bool precedes(Moment other) const {
    return xmax != other.xmax ? TransactionIdPrecedes(xmax, other.xmax) : running > other.running;
  }

  TransactionId xmax = InvalidTransactionId;
  uint32 running = 0;
};

enum class Stage : uint8 {
  kEmpty,
  kAwaited,  // empty, and any worker that comes by is to build it
  kBuilt,
};

struct Header {
  Places places;
  uint64 aggregates_stamp = 0;    // outlives the nodes, since it says what they were built with
  const char* failure = nullptr;  // why the last background refresh gave up
  Stage stage = Stage::kEmpty;

  // These are zero until it is built.
  uint64 table_stamp = 0;
  uint64 hashing = 0;  // see hashing_signature()
  Bytes key_types;
  Moment moment;  // of the refresh's snapshot
  TimestampTz refreshed_at = 0;
  int64 partitions = 0;
  int64 overlap = 0;  // see RowCursor::overlap()
  int64 node_bytes = 0;
  int height = 0;  // levels of nodes above the leaves
  Summary root;

  // Where it was read from.
  BlockNumber block = InvalidBlockNumber;
  bool is_own = false;
};

// The latest that the snapshot sees, in the current memory context. Null if there is none of a
// format that this release knows, or if the store has been rewritten since.
Header* read_header(const Store& store, Snapshot snapshot);

void put_header(const Store& store, const Header& header, ByteBuffer& out);

// A node is its entries' summaries, the first without its key, which is the node's own.
void put_summary(const Summary& summary, bool with_key, ByteBuffer& out);

// The result points into the reader's bytes.
Summary take_summary(ByteReader& in, bool with_key);

}  // namespace hellpk::pg::tree

// The four relations that hold one tree. Records are only ever appended, and a file is emptied
// whole, so nothing here leaves a dead row for VACUUM to remove. README.md says why.
#pragma once

#include <optional>

#include "pg/base/callback.h"
#include "pg/tree/stored_value.h"

extern "C" {
#include <storage/block.h>
#include <storage/lockdefs.h>
#include <utils/relcache.h>
#include <utils/snapshot.h>
}

namespace hellpk::pg::tree {

// A record's block and line within its file. Zero is nowhere.
using Address = uint64;

inline BlockNumber block_of(Address address) { return address >> 16; }

// What a record takes beyond its own bytes, near enough.
inline constexpr int64 kRecordOverhead = 40;

enum class Kind : uint8 {
  kPart,  // the rest of a record that is longer than a page
  kNode,
  kHeader,
  kSeal,
  kChanges,
  kAllChanged,
};

struct Record {
  Address address;
  Kind kind;
  BlockNumber link;  // in a file of nodes, the block of the header before this one's refresh
  Bytes bytes;
  TransactionId writer;
  bool is_visible;
  bool is_aborted;  // for certain
};

// The caller holds its lock.
class File {
 public:
  Oid oid() const;
  BlockNumber blocks() const;

  // Sends later records to the last page, or to a new one.
  void go_to_end();
  void start_page();

  Address append(Kind kind, Bytes bytes, CommandId command, BlockNumber link = InvalidBlockNumber);

  // Both copy the bytes to the current memory context.
  std::optional<Record> fetch(Address address, Snapshot snapshot) const;
  std::optional<Record> last_on_page(BlockNumber block, Snapshot snapshot) const;

  // Only visible records come with their bytes, which are valid during the visit.
  void read_page(BlockNumber block, Snapshot snapshot, Callback<void(const Record&)> visit) const;

  Relation relation = nullptr;
};

// Of each pair, one is in use and the other is on its way to being emptied.
struct Store {
  // Nothing until it is created, and after a dump or pg_upgrade.
  static std::optional<Store> find(Oid trigger);

  // It is dropped with the trigger. Writers that began earlier would log nothing, so the caller
  // must have locked them out.
  static Store create(Oid trigger);

  // Keeps VACUUM FULL from moving the records that a header refers to.
  void lock() const;
  void unlock() const;

  std::array<Oid, 4> files() const { return {logs[0], logs[1], nodes[0], nodes[1]}; }
  int64 size_in_bytes() const;

  std::array<Oid, 2> logs;
  std::array<Oid, 2> nodes;
};

File open_file(Oid file, LOCKMODE lock);
void close_file(File file, LOCKMODE lock);
BlockNumber blocks_in(Oid file);

// Gives the file's space back, unless someone has it open. No rollback undoes it.
void try_to_empty(Oid file);

}  // namespace hellpk::pg::tree

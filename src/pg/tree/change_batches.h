// A batch of changes as the log stores it, and a transaction's batches that are not yet stored.
#pragma once

#include "pg/tree/log.h"

namespace hellpk::pg::tree {

// What the changes of one batch share.
struct BatchHeading {
  friend bool operator==(const BatchHeading&, const BatchHeading&) = default;

  uint32 key_signature;
  uint64 hashing;  // see hashing_signature()
};

// What happened to the row of one key: an insert adds, a delete removes, an update does both.
struct RowChange {
  Oid relation;  // the table, or the partition
  Bytes key;
  bool removes;
  bool adds;
  bool is_hashed;
  fingerprint::Sum difference;  // the new row's hash less the old row's
};

struct Change {
  KeyPrefix key;
  Fingerprint difference;  // its sum is known only if it is hashed
  bool is_hashed;
};

// Decodes a stored batch into the current memory context, and visits each change with its relation.
// False if its keys are not of this layout.
bool read_batch(Bytes batch, const KeyLayout& layout, uint64 hashing,
                Callback<void(Oid, const Change&)> visit);

// A record is rolled back with the subtransaction that wrote it, so each has a batch of its own.
class ChangeBatches {
 public:
  explicit ChangeBatches(Oid trigger) : trigger_(trigger) {}

  // Writes the batch if that fills it.
  void add(const BatchHeading& heading, const RowChange& change);

  // Before the current subtransaction commits.
  void write_current();

  // For a refresh. Those of outer subtransactions are kept, to be written again if need be.
  void write_all();

  void roll_back(SubTransactionId subtransaction);
  void visit_unwritten(Callback<void(Bytes)> visit) const;
  void write(Kind kind, Bytes bytes);

  // How many times the usual number of changes may gather, as of the last write. Zero if none.
  int patience() const { return patience_; }

  bool has_written_to(int log) const { return first_written_in_[log] != InvalidSubTransactionId; }

 private:
  struct Batch {
    Batch* outer;
    SubTransactionId owner;
    BatchHeading heading;
    ByteBuffer bytes;
    Oid relation = InvalidOid;  // of its last change
    SubTransactionId written_in = InvalidSubTransactionId;
  };

  bool has_current() const;
  void write(Batch& batch);
  void drop_innermost();

  Oid trigger_;
  Batch* innermost_ = nullptr;  // in TopTransactionContext
  uint64 hashing_ = 0;
  int patience_ = 0;
  SubTransactionId first_written_in_[2] = {};  // for each log file
};

}  // namespace hellpk::pg::tree

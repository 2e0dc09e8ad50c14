// The transaction in which each side is read, and its locks.
//
// A table is locked only while it is read, so the lock may come long after the snapshot. To that
// snapshot a table that was truncated or rewritten in between looks empty, and a new column does
// not show. So every lock is followed by a check, and so is every reading.
#pragma once

#include "cli/compare/plan.h"

namespace hellpk::cli {

// The table can be read only under a later snapshot.
class Rewritten : public DatabaseError {
  using DatabaseError::DatabaseError;
};

// Begins a read-only transaction on each side, whose next query takes its snapshot, unless
// `exported` names one.
void begin_reading(const Databases& databases, const Both<std::string>& exported = {});
void end_reading(const Databases& databases);
// Right after begin_reading(): locks the tables until end_reading(), and takes no snapshot.
void lock_tables(const Databases& databases, const std::vector<const TablePair*>& pairs);

// From now on, release_locks() leaves the locks that are held so far.
void keep_locks(const Databases& databases);
// It also recovers from an error.
void release_locks(const Databases& databases);
inline constexpr const char* kReleaseLocks = "ROLLBACK TO reading;";

// Locks this table in place of any other, checks it, and sets the search path for reading it.
// Without `may_wait` it fails at once if it would have to.
void lock_for_reading(const Databases& databases, const TablePair& pair, bool may_wait = true);
// The lock keeps no table from gaining a partition or an heir, and a view's function may read
// further tables. So what was read counts only once this has passed too.
void check_after_reading(const Databases& databases, const TablePair& pair);

// A cheaper check, for many tables with no descendants, which may raise a false alarm. After they
// have been read, it lists those that have changed, or fails. It needs the pinned search path, and
// no lock.
Query changed_tables_query(const std::vector<const Table*>& tables);

}  // namespace hellpk::cli

// The foreign keys, unique indexes, triggers and identity columns that a repair has to work around.
#pragma once

#include "cli/repair/changes.h"

namespace hellpk::cli {

// Referenced tables first. Tables in a cycle come in any order.
std::vector<TableChanges*> in_foreign_key_order(Connection& target, ChangedTables& tables);

// Throws if the triggers that enforce one of the table's constraints are disabled.
void require_checked_constraints(Connection& target, const Table& table);

// The names of the foreign tables among its partitions and heirs.
std::vector<std::string> foreign_parts(Connection& target, const Table& table);

// Since 17 a partition shares its root's identity columns, which only the root can alter. This is
// that root, if a repair may have to update such a column. Writers lock it before the partition, so
// the repair must too.
std::optional<std::string> root_of_identity(Connection& target, const TablePair& pair);

// Statements that move unique values out of the way, so that rows can take each other's.
std::vector<std::string> parking_statements(Connection& target, TableChanges& changes);

// ALTER statements that hold only while the repair writes.
struct TemporaryAlterations {
  std::string make;
  std::string undo;
  std::vector<std::string> exclusively_locked;  // the tables, which stand for their partitions
  std::vector<std::string> roots;               // those that have to be locked first
  bool leave_ordinary_triggers = false;         // which --disable-triggers would stop

  // Lets identity columns be updated, and disables triggers: on request, or where a subscription,
  // which fires none, is the table's usual writer.
  void add(Connection& target, const TableChanges& changes, bool disable_triggers);
};

}  // namespace hellpk::cli

// The SQL that changes one table of TARGET.
#pragma once

#include <list>
#include <set>

#include "cli/compare/rows.h"

namespace hellpk::cli {

// The rows to change are first listed in a temporary table, each with the digest that it must have
// before and after, or with no key its number of copies. The other statements work from that list.
class TableChanges {
 public:
  // `number` tells the temporary tables apart.
  TableChanges(const TablePair& pair, size_t number);

  std::string create_list() const;
  // Counts the change, and returns its row for an INSERT into the list.
  std::string add(Kind kind, const Both<Row>& rows);

  // A query for a key whose row in the table is not the "before", or the "after", of the list.
  std::string first_unlike(const std::string& moment) const;
  // A query for a listed key whose row is in one of these tables.
  std::string first_in(const std::vector<std::string>& table_names) const;
  // The INSERT, UPDATE or DELETE for one kind of difference.
  std::string statement(Kind kind) const;
  // An UPDATE that sets `column` to `value` in the listed rows where any of `changing` is about to
  // change. `value` may use t, the row, and s.hellpk_n, a number unique to it.
  std::string park(size_t column, const std::string& value, const std::vector<size_t>& changing);

  const Table& table() const { return pair_.tables[kTarget]; }
  const TablePair& pair() const { return pair_; }
  const std::string& list() const { return list_; }
  // For a FROM clause: the list, with one column for each of the table's.
  std::string entries() const;
  const Tally& tally() const { return tally_; }
  int64_t entry_count() const { return entry_count_; }
  bool updates(size_t column) const { return updated_columns_.contains(column); }

 private:
  bool packs_rows() const;
  std::string first_where(const char* join_type, const std::string& condition) const;
  std::string row_hash(const std::string& alias) const;
  std::string listed(Kind kind) const;

  const TablePair& pair_;
  RowSql sql_;
  std::string list_;
  Tally tally_;
  int64_t entry_count_ = 0;
  std::set<size_t> updated_columns_;
};

using ChangedTables = std::list<TableChanges>;

}  // namespace hellpk::cli

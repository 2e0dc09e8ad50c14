// Looks rows up by the keys that a comparison gave.
#pragma once

#include <functional>
#include <map>

#include "cli/base/text.h"
#include "cli/compare/difference.h"
#include "cli/compare/plan.h"

namespace hellpk::cli {

// SQL about the rows of one side's table. A row is given as one expression for each column.
// It means the same under any search path that begins with pg_catalog, and uses no cast or domain
// check that a type's owner could have written.
class RowSql {
 public:
  using Expressions = std::vector<std::string>;

  RowSql(Connection& connection, const Table& table, size_t key_size);

  // The table's columns under an alias.
  Expressions columns(const std::string& alias) const;
  // For a FROM clause: the rows that pass `filter`, as t. It has `selected`, which tells whether a
  // row passes `selection`, `address`, `version` and `claimant`, and then the columns of row().
  std::string from(const std::optional<std::string>& filter,
                   const std::optional<std::string>& selection = {}) const;
  Expressions row() const { return numbered("t.c", table_.columns.size()); }
  // The canonical bytes of some values.
  std::string bytes(const Expressions& values) const;
  // 128 bits of the SHA-256 of a row, in hex.
  std::string digest(const Expressions& row) const;
  // Whether `row`, of the table, has exactly the key that `wanted` begins with.
  std::string same_key(const Expressions& row, const Expressions& wanted) const;
  // A join, of the row to a list k of the differences' keys and their positions from 1.
  std::string join_keys(const Expressions& row, const Differences& differences) const;

 private:
  std::string same_value(const Column& column, const std::string& value,
                         const std::string& wanted) const;
  std::string has_text(const Column& column, const std::string& value,
                       const std::string& text) const;

  const Table& table_;
  std::string schema_;
  size_t key_size_;
};

// For rows looked up under the snapshots of the comparison. Throws unless they differ as it found.
void check_found(const TablePair& pair, const Difference& difference, const Both<Row>& rows);

class RowReader {
 public:
  RowReader(const Databases& databases, const TablePair& pair);

  // Calls `visit` with each difference's index and rows, in order. It holds one row at a time.
  void read(const Differences& differences, bool with_values,
            const std::function<void(size_t, Both<Row>&)>& visit) const;
  void read(Side side, const Differences& differences, bool with_values,
            const std::function<void(size_t, Row)>& visit) const;

  // For rows that a lookup no longer finds, by Row::tuple(). Throws if one is still in the table.
  void check_gone(Side side, const std::map<std::string, Key>& vanished) const;

  const RowSql& sql(Side side) const { return sql_[side]; }

 private:
  class Stream;

  const Databases& databases_;
  const TablePair& pair_;
  Both<RowSql> sql_;
};

}  // namespace hellpk::cli

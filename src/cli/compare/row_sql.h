// SQL about the rows of one side's table. It is the only way in which the command reads them
// without the extension, and keeps the promises of values.h.
#pragma once

#include "cli/compare/difference.h"
#include "cli/compare/plan.h"

namespace hellpk::cli {

// A row is given as one expression for each compared column.
class RowSql {
 public:
  using Expressions = std::vector<std::string>;

  RowSql(const TablePair& pair, Side side) : pair_(pair), table_(pair.tables[side]) {}

  // The table's columns under an alias.
  Expressions columns(const std::string& alias) const;
  // For a FROM clause: the rows that pass `filter`, as t. It has `selected`, which tells whether a
  // row passes `selection`, `address`, `version` and `claimant`, and then the columns of row().
  std::string from(const std::optional<std::string>& filter,
                   const std::optional<std::string>& selection = {}) const;
  Expressions row() const;

  // A bytea, never NULL, that is equal just when the values at these positions are.
  std::string bytes(const Expressions& row, const std::vector<size_t>& positions) const;
  // 128 bits of the SHA-256 of a row, in hex.
  std::string digest(const Expressions& row) const;
  // A bigint from the row's first `count` values and the run's seed. Sums of it do not cancel.
  std::string hash(const Expressions& row, size_t count) const;
  // A cheaper one, which is only spread evenly.
  std::string scatter(const Expressions& row, size_t count) const;
  // A text as the bytes in which the connection carries it.
  std::string text_bytes(const std::string& text) const;

  // Whether `row`, of the table, has exactly the key that `wanted` begins with. With no key,
  // whether the rows are identical.
  std::string same_key(const Expressions& row, const Expressions& wanted) const;
  // A join, of the row to a list k of the differences and their positions from 1.
  std::string join_keys(const Expressions& row, const Differences& differences) const;

 private:
  std::string mix(const Expressions& row, size_t count, bool may_take_bare_integer) const;
  std::string value_bytes(size_t position, const std::string& value) const;
  std::string first_bytes(const Expressions& row, size_t count) const;
  std::string same_value(size_t position, const std::string& value,
                         const std::string& wanted) const;
  std::string has_text(size_t position, const std::string& value, const std::string& text) const;

  const TablePair& pair_;
  const Table& table_;
};

}  // namespace hellpk::cli

// Finds the conditions of a query that a prefilter can answer, and decides whether it may.
#pragma once

#include <optional>

#include "pg/base/callback.h"
#include "pg/prefilter/index/catalog.h"

extern "C" {
#include <nodes/pathnodes.h>
}

namespace hellpk::pg::prefilter {

// `column = value` or `column = ANY (value)`.
struct Equality {
  Node* condition;  // as it was given: a clause, or its RestrictInfo
  Expr* column;
  Expr* value;
  Oid op;  // with the column on its left
  Oid collation;
  KeyType type;  // of the value, or of its elements
  bool is_array;

  bool has_same_value(const Equality& other) const {
    return is_array == other.is_array && type == other.type && equal(value, other.value);
  }
};

// An equality for each of a prefilter's columns. At most one has an array.
struct Key {
  int count;
  int array_position;  // or -1
  std::array<Equality, kMaxColumns> parts;

  bool has_array() const { return array_position >= 0; }
  std::span<const Equality> span() const { return std::span(parts).first(count); }
  List* values() const;
};

// For each column it takes the first condition that `accept` does, but prefers one value to an
// array.
std::optional<Key> find_key(const KeyColumns& columns, Index table, List* conditions,
                            Callback<bool(int position, const Equality&)> accept);

// Whether computing a key ahead of its scan could raise an error that the scan would not.
bool may_raise_error(Node* value, void* = nullptr);

// The conditions that row security puts on a table, or on the parent that it is read through.
List* policy_conditions(PlannerInfo* root, Index table);

// A filter knows of every row, and EXPLAIN ANALYZE shows its answers. Returns why these would tell
// more about hidden rows than a scan of one of `indexes` does, or null if they would not.
const char* why_hidden_rows_forbid(const PlannerInfo* root, Index table, List* policies,
                                   const KeyColumns& columns, const Key& key, List* indexes);

}  // namespace hellpk::pg::prefilter

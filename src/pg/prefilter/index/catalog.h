// What the catalogs say about prefilters and the B-trees beside them. Nothing here locks an index.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "pg/prefilter/index/key_hash.h"

namespace hellpk::pg::prefilter {

[[noreturn]] void reject_non_prefilter(Oid relation);

// Raises that error for anything but an index.
Oid table_of(Oid index);

// A prefilter's key, as one table numbers its columns.
struct KeyColumns {
  int count;
  std::array<AttrNumber, kMaxColumns> numbers;
  std::array<Oid, kMaxColumns> families;
  std::array<Oid, kMaxColumns> types;

  std::span<const AttrNumber> span() const { return std::span(numbers).first(count); }
  // -1 if the column is no part of the key.
  int position_of(AttrNumber column) const;
};

// An index's row in pg_index.
struct IndexEntry {
  Oid oid;
  Oid table;
  Oid method;
  bool valid;
  bool partial;
  bool unique;  // and not deferrable
  int key_count;
  std::array<AttrNumber, INDEX_MAX_KEYS> columns;
  std::array<Oid, INDEX_MAX_KEYS> classes;
  std::array<Oid, INDEX_MAX_KEYS> collations;

  // Nothing if the index has been dropped.
  static std::optional<IndexEntry> read(Oid index);

  bool is_prefilter() const;
  // REQUIRES: is_prefilter().
  KeyColumns key() const;

  // Whether this is a valid B-tree of all rows that begins with the key's columns, in any order,
  // and finds the same values equal.
  bool is_btree_for(const KeyColumns& key) const;
};

}  // namespace hellpk::pg::prefilter

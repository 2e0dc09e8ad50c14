// From a column's values to the hashes that a filter stores.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "core/filter/hash.h"
#include "pg/base/server.h"

extern "C" {
#include <access/htup_details.h>
#include <utils/rel.h>
}

namespace hellpk::pg::prefilter {

inline constexpr int kMaxColumns = 8;

enum class KeyType : uint8_t { kInt2, kInt4, kInt8, kSixteenBytes, kText, kBytea };

// Nothing for a type whose equality the prefilter does not know.
std::optional<KeyType> key_type_of(Oid type);

// Raises an error for an index whose columns, types or collations cannot be filtered.
void require_supported_key(Relation index);

// Whether equal values of the two types have equal hashes.
bool hash_alike(KeyType left, KeyType right);

uint64_t hash_varlena(Datum value);

inline uint64_t hash_key(KeyType type, Datum value) {
  switch (type) {
    case KeyType::kInt2:
      return filter::hash_integer(DatumGetInt16(value));
    case KeyType::kInt4:
      return filter::hash_integer(DatumGetInt32(value));
    case KeyType::kInt8:
      return filter::hash_integer(DatumGetInt64(value));
    case KeyType::kSixteenBytes:
      return filter::hash_bytes(DatumGetPointer(value), 16);
    default:
      return hash_varlena(value);
  }
}

// The types of a key's columns.
struct KeyTypes {
  int count;
  std::array<KeyType, kMaxColumns> types;

  // For an index that require_supported_key() passed.
  static KeyTypes of(Relation index);

  // REQUIRES: no value is NULL. A key with a NULL equals nothing, and no filter stores it.
  uint64_t hash(const Datum* values) const {
    uint64_t hash = hash_key(types[0], values[0]);
    for (int at = 1; at < count; ++at) {
      hash = filter::hash_next_column(hash, hash_key(types[at], values[at]));
    }
    return hash;
  }
};

// Reads a row's key into `values`. Returns false if a part of it is NULL.
inline bool read_key(HeapTuple row, TupleDesc layout, std::span<const AttrNumber> columns,
                     Datum* values) {
  bool is_null = false;
  for (size_t at = 0; at < columns.size() && !is_null; ++at) {
    values[at] = heap_getattr(row, columns[at], layout, &is_null);
  }
  return !is_null;
}

inline std::span<const AttrNumber> columns_of(Relation index) {
  return {index->rd_index->indkey.values, static_cast<size_t>(index->rd_index->indnatts)};
}

}  // namespace hellpk::pg::prefilter

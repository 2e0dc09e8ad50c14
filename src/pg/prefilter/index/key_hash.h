// From a column's values to the hashes that a filter stores.
#pragma once

#include <cstdint>
#include <optional>

#include "core/filter/hash.h"
#include "pg/base/server.h"

extern "C" {
#include <utils/relcache.h>
}

namespace hellpk::pg::prefilter {

enum class KeyType : uint8_t { kInt2, kInt4, kInt8, kSixteenBytes, kText, kBytea };

// Nothing for a type whose equality the prefilter does not know.
std::optional<KeyType> key_type_of(Oid type);

// Raises an error for an index whose column, type or collation cannot be filtered.
void require_supported_key(Relation index);

// For an index that passed that test.
KeyType key_type_of(Relation index);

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

}  // namespace hellpk::pg::prefilter

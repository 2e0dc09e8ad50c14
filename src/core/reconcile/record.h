// An item as it lies in a chunk: the key's length in two bytes, the key, the digest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/reconcile/item.h"

namespace hellpk::reconcile {

inline size_t record_size(const Item& item) {
  return sizeof(uint16_t) + item.key.size() + item.digest.size();
}

inline void write_record(char* to, const Item& item) {
  const auto key_size = static_cast<uint16_t>(item.key.size());
  std::memcpy(to, &key_size, sizeof key_size);
  std::ranges::copy(item.digest, std::ranges::copy(item.key, to + sizeof key_size).out);
}

inline Item read_record(const char* from, size_t digest_size) {
  uint16_t key_size = 0;
  std::memcpy(&key_size, from, sizeof key_size);
  from += sizeof key_size;
  return {{from, key_size}, {from + key_size, digest_size}};
}

// The record that read_record() gave this item from.
inline std::string_view record_of(const Item& item) {
  return {item.key.data() - sizeof(uint16_t), record_size(item)};
}

}  // namespace hellpk::reconcile

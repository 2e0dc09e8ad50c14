// What a backend has worked out about a relation, kept until the server invalidates the relation.
#pragma once

#include <type_traits>

#include "pg/base/server.h"

extern "C" {
#include <utils/hsearch.h>
#include <utils/inval.h>
}

namespace hellpk::pg {

// There is one cache for each type of value, and _PG_init() must have installed it.
template <typename Value>
class RelationCache {
 public:
  static void install() {
    HASHCTL sizes{};
    sizes.keysize = sizeof(Oid);
    sizes.entrysize = sizeof(Entry);
    entries_ = hash_create("hellpk relation cache", 16, &sizes, HASH_ELEM | HASH_BLOBS);
    CacheRegisterRelcacheCallback([](Datum, Oid relation) { forget(relation); }, 0);
  }

  // The cached value, or else read(). Any lock or catalog access may bring an invalidation, so
  // copy the value before the next one.
  template <typename Read>
  static Value& get(Oid relation, const Read& read) {
    Assert(entries_ != nullptr);
    if (void* entry = hash_search(entries_, &relation, HASH_FIND, nullptr)) {
      return static_cast<Entry*>(entry)->value;
    }
    const uint64 before = invalidations_;
    const Value value = read();
    // An invalidation during the read may have outdated a part of it, so it serves this call only.
    if (invalidations_ != before) return unkept_ = value;
    return static_cast<Entry*>(hash_search(entries_, &relation, HASH_ENTER, nullptr))->value =
               value;
  }

  // InvalidOid stands for every relation.
  static void forget(Oid relation) {
    ++invalidations_;
    if (OidIsValid(relation)) {
      hash_search(entries_, &relation, HASH_REMOVE, nullptr);
      return;
    }
    HASH_SEQ_STATUS all;
    hash_seq_init(&all, entries_);
    while (void* entry = hash_seq_search(&all)) hash_search(entries_, entry, HASH_REMOVE, nullptr);
  }

 private:
  static_assert(std::is_trivially_copyable_v<Value>);

  struct Entry {
    Oid relation;
    Value value;
  };

  static inline HTAB* entries_ = nullptr;
  static inline uint64 invalidations_ = 0;
  static inline Value unkept_{};
};

}  // namespace hellpk::pg

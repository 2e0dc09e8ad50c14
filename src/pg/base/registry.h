// State that the parts of one query share, where the server gives them no place for it.
#pragma once

#include "pg/base/allocate.h"

namespace hellpk::pg {

// This process's live objects of type T. Each leaves with its memory, also after an error.
template <typename T>
class Registry {
 public:
  // The new object belongs to the current memory context.
  static T* add(const T& value) {
    auto* entry = make<Entry>(newest_, MemoryContextCallback{}, value);
    entry->on_reset.func = remove;
    entry->on_reset.arg = entry;
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &entry->on_reset);
    newest_ = entry;
    return &entry->value;
  }

  // The newest that matches, or null.
  template <typename Predicate>
  static T* find(const Predicate& matches) {
    for (Entry* entry = newest_; entry != nullptr; entry = entry->older) {
      if (matches(entry->value)) return &entry->value;
    }
    return nullptr;
  }

 private:
  struct Entry {
    Entry* older;
    MemoryContextCallback on_reset;
    T value;
  };

  static void remove(void* entry) {
    Entry** link = &newest_;
    while (*link != entry) link = &(*link)->older;
    *link = (*link)->older;
  }

  static constinit inline Entry* newest_ = nullptr;
};

}  // namespace hellpk::pg

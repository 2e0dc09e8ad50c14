// Objects that belong to the current memory context, and so must need no destructor.
#pragma once

#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include "pg/base/server.h"

namespace hellpk::pg {

template <typename T, typename... Arguments>
T* make(Arguments&&... arguments) {
  static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= MAXIMUM_ALIGNOF);
  return new (palloc(sizeof(T))) T{std::forward<Arguments>(arguments)...};
}

// A shallow copy.
template <typename T>
T* copy_of(const T* original) {
  return make<T>(*original);
}

// The elements are zeroed.
template <typename T>
std::span<T> make_array(size_t count) {
  static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= MAXIMUM_ALIGNOF);
  void* memory = palloc_extended(count * sizeof(T), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
  return {static_cast<T*>(memory), count};
}

// Returns body(), run with `context` current.
template <typename Body>
auto in_context(MemoryContext context, const Body& body) {
  MemoryContext previous = MemoryContextSwitchTo(context);
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    MemoryContextSwitchTo(previous);
  } else {
    auto result = body();
    MemoryContextSwitchTo(previous);
    return result;
  }
}

}  // namespace hellpk::pg

#pragma once

#include <sys/mman.h>

#include "pg/base/server.h"

namespace hellpk::pg::prefilter {

// Memory that will be accessed at random: in huge pages where the system has them, since address
// translation would otherwise cost more than the accesses.
inline void* allocate_for_random_access(MemoryContext context, size_t size) {
  void* memory = MemoryContextAllocHuge(context, size);
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = 2 << 20;
  const uintptr_t start = TYPEALIGN(kHugePage, memory);
  const uintptr_t end = TYPEALIGN_DOWN(kHugePage, static_cast<char*>(memory) + size);
  if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace hellpk::pg::prefilter

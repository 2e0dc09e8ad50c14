// A workspace made of a memory context and a temporary file, with maintenance_work_mem to spend.
#pragma once

#include <memory_resource>
#include <utility>

#include "core/reconcile/workspace.h"
#include "pg/base/allocate.h"

extern "C" {
#include <storage/fd.h>
#include <utils/resowner.h>
}

namespace hellpk::pg::reconcile {

using namespace hellpk::reconcile;

class ContextResource final : public std::pmr::memory_resource {
 public:
  explicit ContextResource(MemoryContext context) : context_(context) {}

 private:
  void* do_allocate(size_t size, size_t) override { return MemoryContextAllocHuge(context_, size); }
  void do_deallocate(void* memory, size_t, size_t) override { pfree(memory); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  MemoryContext context_;
};

// The object is never destroyed, so all that it owns must come from a memory context too.
template <typename Object, typename... Arguments>
Object& make_in(MemoryContext context, Arguments&&... arguments) {
  static_assert(alignof(Object) <= MAXIMUM_ALIGNOF);
  void* const memory = MemoryContextAlloc(context, sizeof(Object));
  return *new (memory) Object(std::forward<Arguments>(arguments)...);
}

class ServerWorkspace final : public Workspace {
 public:
  ServerWorkspace(MemoryContext context, ResourceOwner owner);

  template <typename Object, typename... Arguments>
  Object& make(Arguments&&... arguments) {
    return make_in<Object>(context_, std::forward<Arguments>(arguments)...);
  }

  MemoryContext context() const { return context_; }
  void poll() override;
  void close();

 private:
  void write(uint64_t offset, std::string_view bytes) override;
  void read(uint64_t offset, std::span<char> bytes) override;

  MemoryContext context_;
  ResourceOwner owner_;
  File file_ = -1;
};

}  // namespace hellpk::pg::reconcile

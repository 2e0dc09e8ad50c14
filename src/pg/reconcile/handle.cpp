#include "pg/reconcile/handle.h"

#include "pg/module.h"

extern "C" {
#include <miscadmin.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::reconcile {
namespace {

Handle* first_handle = nullptr;
// Numbers go on counting across transactions, so that a stale one names nothing.
int32 last_id = 0;

}  // namespace

Handle::Handle(MemoryContext context, ResourceOwner owner)
    : id_(last_id = last_id % PG_INT32_MAX + 1),
      role_(GetUserId()),
      owner_(owner),
      workspace_(context, owner),
      opened_in_(GetCurrentSubTransactionId()),
      next_(std::exchange(first_handle, this)) {}

void install_handle_cleanup() {
  RegisterXactCallback(Handle::at_transaction_event, nullptr);
  RegisterSubXactCallback(Handle::at_subtransaction_event, nullptr);
}

Handle& Handle::open() {
  MemoryContext context =
      AllocSetContextCreate(TopTransactionContext, "hellpk reconcile", ALLOCSET_DEFAULT_SIZES);
  return make_in<Handle>(context, context,
                         ResourceOwnerCreate(TopTransactionResourceOwner, "hellpk reconcile"));
}

Handle& Handle::find(int32 id) {
  Handle* handle = first_handle;
  while (handle != nullptr && handle->id_ != id) handle = handle->next_;
  if (handle == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("reconciliation handle %d is not open", id),
            errhint("A handle lasts until its transaction ends. Run BEGIN before opening one."));
  }
  if (handle->role_ != GetUserId()) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("reconciliation handle %d belongs to another role", id));
  }
  if (handle->in_use_in_ != InvalidSubTransactionId) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("reconciliation handle %d is in use", id));
  }
  return *handle;
}

void Handle::use(Callback<void()> body) {
  Assert(in_use_in_ == InvalidSubTransactionId);
  in_use_in_ = GetCurrentSubTransactionId();
  ResourceOwner outer_owner = std::exchange(CurrentResourceOwner, owner_);
  guarded(body);
  CurrentResourceOwner = outer_owner;
  in_use_in_ = InvalidSubTransactionId;
}

void Handle::close() {
  use([&] {
    if (table != nullptr) table->close();
    workspace_.close();
  });
  release(true);
}

// An owner that is released as if committed hands its locks to its parent, so after a clean release
// they last as long as the transaction.
void Handle::release(bool cleanly) {
  Handle** link = &first_handle;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  for (const ResourceReleasePhase phase :
       {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS}) {
    ResourceOwnerRelease(owner_, phase, cleanly, false);
  }
  ResourceOwnerDelete(owner_);
  // After an error, the server's own cleanup may yet look at what was made in this context.
  if (cleanly) {
    MemoryContextDelete(workspace_.context());
  } else {
    MemoryContextSetParent(workspace_.context(), CurTransactionContext);
  }
}

void Handle::at_transaction_event(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
    while (first_handle != nullptr) first_handle->close();
  } else if (event == XACT_EVENT_ABORT) {
    first_handle = nullptr;  // the transaction's own cleanup frees everything
  }
}

// Subtransactions are numbered as they begin, so those from `ended` on lie within it.
void Handle::at_subtransaction_event(SubXactEvent event, SubTransactionId ended,
                                     SubTransactionId /*parent*/, void* /*argument*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  for (Handle* next = first_handle; next != nullptr;) {
    Handle* const handle = std::exchange(next, next->next_);
    if (handle->opened_in_ >= ended || handle->in_use_in_ >= ended) handle->release(false);
  }
}

}  // namespace hellpk::pg::reconcile

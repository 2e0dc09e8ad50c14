// A reconciliation's state between SQL calls, named by a number.
#pragma once

#include "core/reconcile/conversation.h"
#include "pg/base/guard.h"
#include "pg/reconcile/server_workspace.h"
#include "pg/reconcile/table_rows.h"

extern "C" {
#include <access/xact.h>
}

namespace hellpk::pg::reconcile {

// A handle ends with its transaction, or with the subtransaction that opened it if that is rolled
// back. An error inside use() leaves its state unknown, and so ends it too.
class Handle {
 public:
  static Handle& open();
  // Raises an error unless the handle is open, idle, and the current role's.
  static Handle& find(int32 id);
  void close();

  int32 id() const { return id_; }
  ServerWorkspace& workspace() { return workspace_; }

  // Runs `body` so that whatever it holds open outlives the statement. The engine's containers
  // can throw, so this is also where they are guarded.
  void use(Callback<void()> body);

  Conversation* conversation = nullptr;
  TableRows* table = nullptr;  // null for Negentropy
  int64 rows = 0;
  int64 exchanges = 0;  // that this side initiated
  int64 messages = 0;
  int64 bytes_sent = 0;
  int64 bytes_received = 0;

  Handle(MemoryContext context, ResourceOwner owner);

 private:
  friend void install_handle_cleanup();
  static void at_transaction_event(XactEvent event, void*);
  static void at_subtransaction_event(SubXactEvent event, SubTransactionId ended, SubTransactionId,
                                      void*);
  void release(bool cleanly);

  int32 id_;
  Oid role_;
  ResourceOwner owner_;
  ServerWorkspace workspace_;
  SubTransactionId opened_in_;
  SubTransactionId in_use_in_ = InvalidSubTransactionId;
  Handle* next_;
};

}  // namespace hellpk::pg::reconcile

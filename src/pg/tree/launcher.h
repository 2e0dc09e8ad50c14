// Keeps logs short with no scheduler: now and then a committing transaction starts a background
// worker, which refreshes its trees and exits.
#pragma once

#include <iterator>

#include "pg/base/server.h"

extern "C" {
#include <access/transam.h>
}

namespace hellpk::pg::tree {

enum class Urgency : uint8 {
  kNone,
  kRoutine,   // the log has grown
  kDue,       // the tree is out of use, or has space to give back
  kPromised,  // and the user was told that it will be built
};

// How many workers may run in the whole cluster.
int seat_count();

// For a commit of this many changes, where `patience` times the usual number may gather.
bool is_time_to_refresh(int64 changes, int patience);

// What one worker is to do. It is copied to the worker.
struct Job {
  void add(Oid table, Urgency urgency);
  void drop_if_no_worker_is_free();

  // It neither waits nor fails.
  void launch();

  Oid database = InvalidOid;
  TransactionId awaited = InvalidTransactionId;  // a prepared one, whose changes it is to merge
  Urgency urgency = Urgency::kNone;
  bool only_makes_store = false;
  uint16 count = 0;
  uint32 offered = 0;
  Oid tables[24] = {};
};

// Has a worker give the tree a store, if it can, and waits for that. The worker locks writers out
// for a moment, where the caller would do so until it commits.
void make_store_in_background(Oid table);

}  // namespace hellpk::pg::tree

// Moves the subscriptions from SOURCE to TARGET past whatever stops them.
//
// A new logical slot gives a snapshot, and the position in the log that divides the transactions in
// it from all later ones. If every subscribed table is repaired to that snapshot, a subscription
// that goes on from that position loses no change, and applies none twice.
//
// The steps are ordered so that the command may die after any of them, and be run again:
//
// 1. The subscriptions are disabled, and stay so until the last step.
// 2. The snapshot's slot is temporary, and goes with the connection.
// 3. The rows are committed before an origin moves. The server cannot do both at once: version 18
//    moves the origin of pg_replication_origin_xact_setup() on a rollback too.
// 4. The subscription's slot is replaced only then, by a copy of the temporary one. Until the rows
//    are right, enabling the subscription by hand fails as it did before, rather than hide the gap.
//    Even a valid slot is replaced: it would read all the skipped log, and might lose it meanwhile.
#pragma once

#include "cli/repair/subscribers.h"

namespace hellpk::cli {

class Resync {
 public:
  // Changes nothing. Throws if a privilege is missing, naming all that are.
  Resync(const Databases& databases, const RepairOptions& options);
  // Unless resume() has enabled them, this puts the subscriptions back as they were where that is
  // safe, and otherwise says that they are disabled.
  ~Resync();

  // The options under which every change that will be skipped is repaired.
  RepairOptions narrowed(RepairOptions options) const;

  // Stops the subscriptions, unless the plan leaves out a published column. Returns the name of the
  // snapshot, which lasts until resume().
  std::string pause(const Plan& plan);
  // From now on TARGET may be ahead of the subscriptions' positions.
  void before_commit() { may_be_ahead_ = true; }
  // REQUIRES: TARGET's tables are those of the snapshot, and neither side is in a transaction.
  void resume();

 private:
  void await(const std::string& problem, const std::function<bool()>& is_done) const;
  void take_snapshot();
  void await_standbys() const;
  void await_connection() const;
  void alter_all(Connection& target, const char* action) const;
  bool are_stopped() const;

  const Databases& databases_;
  const int wait_seconds_;
  const Subscribers subscribers_;
  const std::vector<std::string> tables_;
  std::optional<Connection> walsender_;
  std::optional<Connection> holder_;  // of the subscriptions' locks
  std::optional<Result> slot_;        // its name, position and snapshot
  bool paused_ = false;
  bool may_be_ahead_ = false;
};

}  // namespace hellpk::cli

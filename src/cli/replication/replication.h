// The replication that runs between the two databases, and waiting for it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/catalog/table.h"
#include "cli/db/databases.h"
#include "cli/replication/publication.h"

namespace hellpk::cli {

struct Subscription {
  std::string oid;
  std::string name;  // quoted
  std::string slot;
};

// A stream of changes from one side, the upstream, to the other.
struct Feed {
  Side upstream = kSource;
  std::optional<Subscription> subscription;  // nothing for a physical standby
};

// What replication does to one table.
struct Replicated {
  std::vector<Feed> feeds;
  Both<std::optional<Published>> published;
  // A subscription that writes to the table, and whose position the other side cannot tell.
  Both<std::optional<std::string>> outside_subscription;
  // A subscription that will copy the table, or a part of it, when it is next refreshed.
  Both<std::optional<std::string>> awaiting_refresh;
  // A trigger may alter the rows as a subscription writes them.
  bool rewritten_on_arrival = false;
  // One side's table came from the other's page by page, together with any tree.
  bool physical_copy = false;
  // Either side serves publications to the other, whether or not they carry this table.
  bool has_publisher = false;
};

class Replication {
 public:
  // `assumed` are OIDs: see CompareOptions::assumed_subscriptions.
  Replication(const Databases& databases, const std::vector<std::string>& assumed);

  Replicated of(const Both<Table>& tables) const;
  // Null unless the other side subscribes to this one.
  const Publications* publications_of(Side upstream) const;
  bool has_publisher() const { return publications_[kSource] || publications_[kTarget]; }
  bool has_subscriptions() const { return subscribes_[kSource] || subscribes_[kTarget]; }
  std::optional<Feed> standby_feed() const;
  // The name of a subscription, some of whose publications are gone.
  const std::optional<std::string>& lacks_publication() const { return lacks_publication_; }

 private:
  void find_subscriptions(Side replica, const std::vector<std::string>& assumed);
  void find_unsubscribed(Side replica, const Subscription& subscription,
                         const std::string& publications);

  const Databases& databases_;
  Both<bool> in_recovery_{};
  Both<bool> subscribes_{};
  bool physical_copies_ = false;
  std::optional<std::string> lacks_publication_;
  std::vector<Feed> feeds_;
  Both<std::optional<Publications>> publications_;
  // For each upstream, the OIDs of its tables that await a refresh, with the subscription's name.
  Both<std::map<std::string, std::string>> unsubscribed_;
  // For each replica, by a table's OID: the subscriptions that write to it, and whether they fire a
  // trigger of the user's.
  Both<std::multimap<std::string, Subscription>> writers_;
  Both<std::set<std::string>> with_arrival_trigger_;
};

// Returns once the replica shows every transaction that the upstream showed at the call. Neither
// connection may be in a transaction. Throws with the reason after `wait_seconds`.
// `meanwhile`, if given, is called between polls, in place of a pause.
void wait_for_replica(const Databases& databases, const Feed& feed, const Table& replica_table,
                      int wait_seconds, const std::function<void()>& meanwhile = {});

// A transaction is replicated once its commit is on disk, which is before the upstream itself shows
// it. Returns once the upstream shows what the replica had received at the call.
void wait_for_commits(Connection& upstream, const Table& table, int wait_seconds);
// The same, but it returns false rather than wait for a synchronous standby.
bool shows_its_commits(Connection& upstream, const Table& table);

}  // namespace hellpk::cli

#include "cli/replication/replication.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/replication/standby.h"

namespace hellpk::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Any role may read these catalogs and views.
constexpr const char* kRoleQuery = R"(
  SELECT pg_is_in_recovery(), EXISTS (SELECT FROM pg_subscription), oid
  FROM pg_database WHERE datname = current_database())";

constexpr const char* kSubscriptionsQuery = R"(
  SELECT oid, quote_ident(subname), subslotname, subpublications FROM pg_subscription
  WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database()))";

// Since 17 a standby may hold a mere copy of the slot, and be behind the subscriber.
constexpr const char* kServedPublicationsQuery = R"(
  SELECT pubname, pg_is_in_recovery() AND to_jsonb(slot) ->> 'synced' = 'true'
  FROM pg_publication, pg_replication_slots slot
  WHERE slot_name = $1 AND database = current_database() AND pubname = ANY ($2::name[]))";

constexpr const char* kPublicationsQuery =
    "SELECT pubname FROM pg_publication WHERE pubname = ANY ($1::name[])";

constexpr const char* kSubscribedNamesQuery = R"(
  SELECT format('%L.%L', nspname, relname)
  FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid
  JOIN pg_namespace n ON n.oid = relnamespace WHERE srsubid = $1)";

// The tables in publications $1 that are not among the names $2. A partition that is also published
// through an ancestor needs no entry of its own.
constexpr const char* kUnsubscribedQuery = R"(
  WITH listed AS (
    SELECT DISTINCT c.oid, format('%L.%L', nspname, relname) AS name
    FROM pg_publication_tables JOIN pg_namespace n ON nspname = schemaname
    JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
    WHERE pubname = ANY ($1::name[]))
  SELECT oid FROM listed l WHERE name <> ALL ($2::text[]) AND NOT EXISTS (
    SELECT FROM pg_partition_ancestors(l.oid)
    WHERE relid::oid <> l.oid AND relid::oid IN (SELECT oid FROM listed)))";

// The row triggers that a subscription fires, apart from the extension's own.
constexpr const char* kArrivalTriggersQuery = R"(
  SELECT FROM pg_trigger
  WHERE tgrelid = ANY ($1::oid[]) AND tgenabled IN ('A', 'R') AND tgtype & 1 = 1
    AND NOT tgisinternal AND tgfoid NOT IN {own_functions})";

constexpr const char* kTableSubscriptionsQuery = R"(
  SELECT DISTINCT s.oid, quote_ident(subname)
  FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid
  WHERE subslotname IS NOT NULL AND srrelid = ANY ($1::oid[]))";

// The insert position covers asynchronous commits too. The end of the log reaches the disk, and
// so the follower, only with the next commit: taking a transaction ID provides one.
constexpr const char* kPositionQuery = R"(
  SELECT position, CASE WHEN pg_is_in_recovery() THEN NULL
                        WHEN pg_current_wal_flush_lsn() < position THEN pg_current_xact_id() END
  FROM (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                    ELSE pg_current_wal_insert_lsn() END AS position OFFSET 0) now)";

constexpr const char* kSubscriberStateQuery = R"(
  SELECT subenabled,
         EXISTS (SELECT FROM pg_subscription_rel
                 WHERE srsubid = $2 AND srsubstate <> 'r' AND srrelid = ANY ($1::oid[])),
         (SELECT max(received_lsn) FROM pg_stat_subscription WHERE subid = $2 AND relid IS NULL)
  FROM pg_subscription WHERE oid = $2)";

// Whether the follower, which has received $3, has applied $2: the slot's position tells that. And
// whether $3 lies beyond this log, in which case the slot here is only a namesake.
constexpr const char* kSlotQuery = R"(
  SELECT $3::pg_lsn >= $2::pg_lsn AND confirmed_flush_lsn >= $2,
         $3 > CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                   ELSE pg_current_wal_insert_lsn() END
  FROM pg_replication_slots WHERE slot_name = $1)";

// The table's writers that may be committing, and whether each may be waiting for a synchronous
// standby, which can take any time. Other roles' states are hidden from an unprivileged one.
constexpr const char* kWritersQuery = R"(
  SELECT DISTINCT virtualtransaction,
         wait_event = 'SyncRep' OR state IS NULL AND pid IS NOT NULL
                                   AND current_setting('synchronous_standby_names') <> ''
  FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
  WHERE mode = 'RowExclusiveLock' AND granted AND relation = ANY ($1::oid[])
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND ($2::text[] IS NULL OR virtualtransaction = ANY ($2))
    AND state IS DISTINCT FROM 'idle in transaction' AND wait_event_type IS DISTINCT FROM 'Lock')";

// Far longer than a commit takes to become visible when it waits for no standby.
constexpr auto kCommitTime = 1s;

void pause() {
  show_progress();
  std::this_thread::sleep_for(10ms);
}

// What keeps the follower from `position`, if anything does.
std::optional<std::string> obstacle(const Databases& databases, const Feed& feed,
                                    const Table& follower_table, const std::string& position) {
  for (const Side side : kSides) databases[side].pin_search_path();
  Connection& follower = databases[other(feed.leader)];
  if (!feed.subscription) {
    const Result replayed =
        follower.query("SELECT pg_last_wal_replay_lsn() >= $1, pg_is_in_recovery()", {position});
    if (!replayed.boolean(0, 1)) follower.fail("the standby was promoted during the comparison");
    return replayed.boolean(0, 0) ? std::nullopt : std::optional("the standby is still behind");
  }
  const Subscription& subscription = *feed.subscription;
  const std::string subject = "subscription " + subscription.name;
  const Result state = follower.query(kSubscriberStateQuery,
                                      {array_text(follower_table.relatives()), subscription.oid});
  if (state.rows() == 0 || !state.boolean(0, 0)) {
    follower.fail(subject + " is disabled, so differences in " + follower_table.name +
                  " may be changes that it has yet to apply\nHINT: Enable it. hellpk diff "
                  "--ignore-lag lists the differences as they are.");
  }
  if (state.is_null(0, 2)) return subject + " is not running (see the server's log)";
  if (state.boolean(0, 1)) return subject + " is still copying the table";
  const Result slot =
      databases[feed.leader].query(kSlotQuery, {subscription.slot, position, state.text(0, 2)});
  if (slot.rows() == 0 || slot.boolean(0, 1)) {
    follower.fail(subject + " follows some other server than " + label_of(feed.leader) +
                  ", so lag cannot be told from drift\nHINT: Compare it with its publisher. "
                  "hellpk diff --ignore-lag lists the differences as they are.");
  }
  return slot.boolean(0, 0) ? std::nullopt : std::optional(subject + " is still behind");
}

// False if one of the table's present writers may still be waiting for a standby after `patience`.
bool await_writers(Connection& leader, const Table& table, std::chrono::seconds patience) {
  const Clock::time_point start = Clock::now();
  std::optional<std::string> awaited;
  leader.pin_search_path();
  for (;; pause()) {
    const Result writers = leader.query(kWritersQuery, {array_text(table.relatives()), awaited});
    if (writers.rows() == 0) return true;
    const bool synchronous = std::ranges::count(writers.column(1), "t") > 0;
    if (Clock::now() - start > (synchronous ? patience : kCommitTime)) return !synchronous;
    awaited = array_text(writers.column(0));
  }
}

}  // namespace

Replication::Replication(const Databases& databases) : databases_(databases) {
  for (const Side side : kSides) databases[side].send(kRoleQuery);
  const Both<Result> roles = databases.receive();
  for (const Side side : kSides) in_recovery_[side] = roles[side].boolean(0, 0);
  physical_copies_ =
      roles[kSource].view(0, 2) == roles[kTarget].view(0, 2) && are_physical_copies(databases);
  for (const Side side : kSides) {
    if (roles[side].boolean(0, 1)) find_subscriptions(side);
  }
  for (const Side side : kSides) {
    if (in_recovery_[side] && may_follow_other_side(databases, side))
      feeds_.push_back({other(side), std::nullopt});
  }
}

void Replication::find_subscriptions(Side follower) {
  const Result subscriptions = databases_[follower].query(kSubscriptionsQuery);
  subscribes_[follower] = subscriptions.rows() > 0;
  const Side leader = other(follower);
  std::vector<std::string> names;
  for (int row = 0; row < subscriptions.rows(); ++row) {
    const Subscription subscription{subscriptions.text(row, 0), subscriptions.text(row, 1),
                                    subscriptions.text(row, 2)};
    const Result served = databases_[leader].query(kServedPublicationsQuery,
                                                   {subscription.slot, subscriptions.text(row, 3)});
    std::ranges::move(served.column(0), std::back_inserter(names));
    // A publisher's standby has its publications, but seldom its slots.
    if (served.rows() == 0 && in_recovery_[leader] && !physical_copies_) {
      const Result known =
          databases_[leader].query(kPublicationsQuery, {subscriptions.text(row, 3)});
      std::ranges::move(known.column(0), std::back_inserter(names));
    }
    find_unsubscribed(follower, subscription, subscriptions.text(row, 3));
    // A standby of either end cannot tell how far the subscription has come.
    if (served.rows() > 0 && !served.boolean(0, 1) && !in_recovery_[follower])
      feeds_.push_back({leader, subscription});
  }
  if (!names.empty()) publications_[leader].emplace(databases_[leader], array_text(names));
}

// It goes by the publications' names alone: a subscription that has never connected has no slot.
void Replication::find_unsubscribed(Side follower, const Subscription& subscription,
                                    const std::string& publications) {
  const Side leader = other(follower);
  const Result subscribed = databases_[follower].query(kSubscribedNamesQuery, {subscription.oid});
  const Result missing = databases_[leader].query(kUnsubscribedQuery,
                                                  {publications, array_text(subscribed.column(0))});
  for (const std::string& oid : missing.column(0)) unsubscribed_[leader][oid] = subscription.name;
}

const Publications* Replication::publications_of(Side leader) const {
  return publications_[leader] ? &*publications_[leader] : nullptr;
}

Replicated Replication::of(const Both<Table>& tables) const {
  Replicated replicated;
  if (tables[kSource].oid == tables[kTarget].oid) {
    replicated.physical_copy = physical_copies_;
    std::ranges::copy_if(feeds_, std::back_inserter(replicated.feeds),
                         [](const Feed& feed) { return !feed.subscription; });
  }
  for (const Side follower : kSides) {
    if (!subscribes_[follower]) continue;
    const Side leader = other(follower);
    if (publications_[leader]) {
      replicated.published[leader] = publications_[leader]->of(tables[leader].members);
    }
    for (const std::string& oid : tables[leader].relatives()) {
      const auto found = unsubscribed_[leader].find(oid);
      if (found != unsubscribed_[leader].end())
        replicated.awaiting_refresh[follower] = found->second;
    }
    const std::string family = array_text(tables[follower].relatives());
    const Result triggers = databases_[follower].query(
        fill(kArrivalTriggersQuery, {{"own_functions", kOwnFunctions}}), {family});
    replicated.rewritten_on_arrival |= triggers.rows() > 0;
    const Result writers = databases_[follower].query(kTableSubscriptionsQuery, {family});
    for (int row = 0; row < writers.rows(); ++row) {
      const auto feed = std::ranges::find_if(feeds_, [&](const Feed& feed) {
        return feed.leader == leader && feed.subscription &&
               feed.subscription->oid == writers.view(row, 0);
      });
      if (feed != feeds_.end()) {
        replicated.feeds.push_back(*feed);
      } else {
        replicated.outside_subscription[follower] = writers.text(row, 1);
      }
    }
  }
  return replicated;
}

void wait_for_follower(const Databases& databases, const Feed& feed, const Table& follower_table,
                       int wait_seconds, const std::function<void()>& meanwhile) {
  const auto deadline = Clock::now() + std::chrono::seconds(wait_seconds);
  databases[feed.leader].pin_search_path();
  const std::string position = databases[feed.leader].query(kPositionQuery).text(0, 0);
  while (const auto reason = obstacle(databases, feed, follower_table, position)) {
    if (Clock::now() > deadline) {
      databases[other(feed.leader)].fail(
          fill("{reason} after {time}, so lag cannot be told from drift in {table}\n"
               "HINT: Raise --wait. hellpk diff --ignore-lag lists the differences as they are.",
               {{"reason", *reason},
                {"time", counted(wait_seconds, "second")},
                {"table", follower_table.name}}));
    }
    meanwhile ? meanwhile() : pause();
  }
}

void wait_for_commits(Connection& leader, const Table& table, int wait_seconds) {
  if (await_writers(leader, table, kCommitTime + std::chrono::seconds(wait_seconds))) return;
  leader.fail("a write to " + table.name +
              " may be waiting for a synchronous standby, so lag cannot be told from drift\n"
              "HINT: Raise --wait. A member of pg_read_all_stats waits for commits only.");
}

bool shows_its_commits(Connection& leader, const Table& table) {
  return await_writers(leader, table, 0s);
}

}  // namespace hellpk::cli

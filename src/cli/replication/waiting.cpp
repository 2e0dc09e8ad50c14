// The waits that replication.h declares.
#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/replication/replication.h"
#include "cli/replication/subscription_catalog.h"

namespace hellpk::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The insert position covers asynchronous commits too. The end of the log reaches the disk, and
// so the replica, only with the next commit: taking a transaction ID provides one.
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
  FROM {subscriptions} s WHERE oid = $2)";

// Whether the replica, which has received $3, has applied $2: the slot's position tells that. And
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

// What keeps the replica from `position`, if anything does.
std::optional<std::string> reason_for_delay(const Databases& databases, const Feed& feed,
                                            const Table& replica_table,
                                            const std::string& position) {
  for (const Side side : kSides) databases[side].pin_search_path();
  Connection& replica = databases[other(feed.upstream)];
  if (!feed.subscription) {
    const Result replayed =
        replica.query("SELECT pg_last_wal_replay_lsn() >= $1, pg_is_in_recovery()", {position});
    if (!replayed.boolean(0, 1)) replica.fail("the standby was promoted during the comparison");
    return replayed.boolean(0, 0) ? std::nullopt : std::optional("the standby is still behind");
  }
  const Subscription& subscription = *feed.subscription;
  const std::string subject = "subscription " + subscription.name;
  const Result state =
      replica.query(fill(kSubscriberStateQuery, {{"subscriptions", kSubscriptions}}),
                    {array_text(replica_table.relatives()), subscription.oid});
  if (state.rows() == 0 || !state.boolean(0, 0)) {
    replica.fail(subject + " is disabled, so differences in " + replica_table.name +
                 " may be changes that it has yet to apply\nHINT: Enable it. hellpk diff "
                 "--ignore-lag lists the differences as they are.");
  }
  if (state.is_null(0, 2)) return subject + " is not running (see the server's log)";
  if (state.boolean(0, 1)) return subject + " is still copying the table";
  const Result slot =
      databases[feed.upstream].query(kSlotQuery, {subscription.slot, position, state.text(0, 2)});
  if (slot.rows() == 0 || slot.boolean(0, 1)) {
    replica.fail(subject + " follows some other server than " + label_of(feed.upstream) +
                 ", so lag cannot be told from drift\nHINT: Compare it with its publisher. "
                 "hellpk diff --ignore-lag lists the differences as they are.");
  }
  return slot.boolean(0, 0) ? std::nullopt : std::optional(subject + " is still behind");
}

// False if one of the table's present writers may still be waiting for a standby after `patience`.
bool await_writers(Connection& upstream, const Table& table, std::chrono::seconds patience) {
  const Clock::time_point start = Clock::now();
  std::optional<std::string> awaited;
  upstream.pin_search_path();
  for (;; pause()) {
    const Result writers = upstream.query(kWritersQuery, {array_text(table.relatives()), awaited});
    if (writers.rows() == 0) return true;
    const bool synchronous = std::ranges::count(writers.column(1), "t") > 0;
    if (Clock::now() - start > (synchronous ? patience : kCommitTime)) return !synchronous;
    awaited = array_text(writers.column(0));
  }
}

}  // namespace

void wait_for_replica(const Databases& databases, const Feed& feed, const Table& replica_table,
                      int wait_seconds, const std::function<void()>& meanwhile) {
  // A wait that succeeds is progress, and a healthy run may need thousands. So only failures count.
  const Patience::Duration limit = databases.patience().limit();
  const auto deadline = Clock::now() + limit;
  databases[feed.upstream].pin_search_path();
  const std::string position = databases[feed.upstream].query(kPositionQuery).text(0, 0);
  while (const auto reason = reason_for_delay(databases, feed, replica_table, position)) {
    if (Clock::now() > deadline) {
      databases.patience().spend(limit);
      databases[other(feed.upstream)].fail(
          fill("{reason} after {time}, so lag cannot be told from drift in {table}\n"
               "HINT: Raise --wait. hellpk diff --ignore-lag lists the differences as they are.",
               {{"reason", *reason},
                {"time", counted(wait_seconds, "second")},
                {"table", replica_table.name}}));
    }
    meanwhile ? meanwhile() : pause();
  }
}

void wait_for_commits(Connection& upstream, const Table& table, int wait_seconds) {
  if (await_writers(upstream, table, kCommitTime + std::chrono::seconds(wait_seconds))) return;
  upstream.fail("a write to " + table.name +
                " may be waiting for a synchronous standby, so lag cannot be told from drift\n"
                "HINT: Raise --wait. A member of pg_read_all_stats waits for commits only.");
}

bool shows_its_commits(Connection& upstream, const Table& table) {
  return await_writers(upstream, table, 0s);
}

}  // namespace hellpk::cli

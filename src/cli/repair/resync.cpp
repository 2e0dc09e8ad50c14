#include "cli/repair/resync.h"

#include <algorithm>
#include <cassert>
#include <thread>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/repair/destination.h"

namespace hellpk::cli {
namespace {

// A worker keeps its origin until it has exited, and its slot until SOURCE has noticed.
constexpr const char* kWorkersQuery = R"(
  SELECT count(pid), count(DISTINCT subid) FILTER (WHERE pid IS NOT NULL AND relid IS NULL),
         bool_or(subenabled), bool_and(subenabled)
  FROM pg_stat_subscription JOIN pg_subscription ON oid = subid WHERE subid = ANY ($1::oid[]))";

// The standbys that a subscriber with failover must not get ahead of, and that lack position $1.
constexpr const char* kStandbysBehindQuery = R"(
  SELECT name FROM regexp_split_to_table(
    lower(current_setting('synchronized_standby_slots', true)), '[\s,"]+') AS name
  WHERE name <> '' AND NOT EXISTS (SELECT FROM pg_replication_slots
                                   WHERE slot_name = name AND restart_lsn >= $1::pg_lsn))";

constexpr const char* kIsSlotValidQuery =
    "SELECT FROM pg_replication_slots WHERE slot_name = $1 AND active AND wal_status <> 'lost'";
constexpr const char* kDropSlotQuery = R"(
  SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1)";
constexpr const char* kCopySlotQuery =
    "SELECT pg_copy_logical_replication_slot($1::name, $2::name, false)";

constexpr const char* kOldestTransactionQuery = R"(
  SELECT format('prepared transaction %L', gid), age(transaction) FROM pg_prepared_xacts
  UNION ALL
  SELECT 'process ' || pid, age(backend_xid) FROM pg_stat_activity WHERE backend_xid IS NOT NULL
  ORDER BY 2 DESC LIMIT 1)";

}  // namespace

Resync::Resync(const Databases& databases, const RepairOptions& options)
    : databases_(databases),
      wait_seconds_(options.wait_seconds),
      subscribers_(find_subscribers(databases, options.trusted_subscriptions)),
      tables_(subscribed_tables(databases, subscribers_)) {
  std::vector<std::string> needs = unmet_needs(databases, subscribers_, tables_);
  try {
    walsender_.emplace(kSameDatabase, databases[kSource], Protocol::kReplication);
  } catch (const DatabaseError& error) {
    needs.push_back(std::string(error.what()) +
                    "\nHINT: --resync needs the REPLICATION attribute in SOURCE, and a connection "
                    "that goes through no pooler.");
  }
  if (!needs.empty()) throw std::runtime_error(join(needs, "\nhellpk: "));
}

Resync::~Resync() {
  if (!paused_) return;
  holder_.reset();
  for (const Subscriber& subscriber : subscribers_) {
    std::string detail;
    if (subscriber.enabled && !may_be_ahead_) {
      try {
        Connection target(kSameDatabase, databases_[kTarget]);
        target.query("ALTER SUBSCRIPTION " + subscriber.name + " ENABLE");
        continue;
      } catch (const std::runtime_error& error) {
        detail = std::string(" (") + error.what() + ')';
      }
    }
    note("subscription " + subscriber.name + " is left disabled" + detail +
         ". Run this command again, rather than enable it");
  }
}

RepairOptions Resync::narrowed(RepairOptions options) const {
  options.all = false;
  options.checks_schema = true;  // which passes over the columns that only TARGET has
  options.tables = tables_;
  options.assumed_subscriptions = oids_of(subscribers_);
  return options;
}

std::string Resync::pause(const Plan& plan) {
  for (const TablePair& pair : plan.pairs) require_published_columns(databases_[kSource], pair);
  Connection& target = databases_[kTarget];
  paused_ = true;
  alter_all(target, "DISABLE");
  await("the apply worker did not stop", [&] { return are_stopped(); });
  for (const Subscriber& subscriber : subscribers_) {
    await("slot " + subscriber.slot + " in SOURCE was still in use, perhaps by another subscriber,",
          [&] { return !is_slot_active(databases_[kSource], subscriber); });
  }
  take_snapshot();
  if (std::ranges::any_of(subscribers_, &Subscriber::failover)) await_standbys();

  // An uncommitted ALTER keeps others, and a second --resync, from enabling them. It has to follow
  // the snapshot, which waits for every writing transaction of a server that may be TARGET's too.
  holder_.emplace(kSameDatabase, target);
  holder_->execute("BEGIN ISOLATION LEVEL READ COMMITTED");
  holder_->check_same_database();
  holder_->execute(kCommitDurably);
  alter_all(*holder_, "DISABLE");
  if (!are_stopped() || subscribed_tables(databases_, subscribers_) != tables_) {
    paused_ = false;  // Whoever did that decides their state.
    target.fail("a subscription was altered meanwhile\nHINT: Run the command again.");
  }
  return slot_->text(0, 2);
}

void Resync::take_snapshot() {
  set_activity("waiting for SOURCE's open transactions to end");
  const std::string pid = walsender_->execute("SELECT pg_backend_pid()").text(0, 0);
  try {
    slot_ = walsender_->execute("CREATE_REPLICATION_SLOT hellpk_resync_" + pid +
                                " TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT");
  } catch (const DatabaseError& error) {
    if (error.sqlstate() != "55P03") throw;  // lock_not_available
    const Result oldest = databases_[kSource].query(kOldestTransactionQuery);
    databases_[kSource].fail("--resync gave up waiting for " +
                             (oldest.rows() > 0 ? oldest.text(0, 0) : "a transaction") +
                             "\nHINT: A new slot waits for every transaction that has written. End "
                             "it, or raise --wait.");
  }
}

// A WAL sender holds changes back in the same way. Otherwise a failover would leave TARGET with
// rows that the new primary never had, and with a position that skips some of its own.
void Resync::await_standbys() const {
  await("the standbys in SOURCE's synchronized_standby_slots did not catch up", [&] {
    return databases_[kSource].query(kStandbysBehindQuery, {slot_->text(0, 1)}).rows() == 0;
  });
}

void Resync::resume() {
  assert(slot_ && holder_);
  Connection& source = databases_[kSource];
  const std::string position = slot_->text(0, 1);
  may_be_ahead_ = true;
  for (const Side side : kSides) databases_[side].pin_search_path();
  if (source.query(kIsSlotValidQuery, {slot_->text(0, 0)}).rows() == 0) {
    source.fail(
        "the temporary slot of --resync was lost\nHINT: The run must not outlast "
        "max_slot_wal_keep_size or idle_replication_slot_timeout.");
  }
  for (const Subscriber& subscriber : subscribers_) {
    source.query(kDropSlotQuery, {subscriber.slot});
    source.query(kCopySlotQuery, {slot_->text(0, 0), subscriber.slot});
    if (subscriber.failover && source.server_version() >= 170000)
      walsender_->execute("ALTER_REPLICATION_SLOT " + quote_identifier(subscriber.slot) +
                          " (FAILOVER)");
    holder_->query("SELECT pg_replication_origin_advance($1::text, $2::pg_lsn)",
                   {"pg_" + subscriber.oid, position});
  }
  // The apply worker may need its place among max_wal_senders.
  walsender_.reset();
  alter_all(*holder_, "ENABLE");
  holder_->commit();
  paused_ = false;

  await_connection();
  for (const Subscriber& subscriber : subscribers_)
    note("subscription " + subscriber.name + " runs again, from " + position);
}

// Before 16, a launcher that is woken too soon after a worker's last start sleeps for a whole
// wal_retrieve_retry_interval more. Each ENABLE wakes it again.
void Resync::await_connection() const {
  constexpr int kPollsPerWakeUp = 20;
  Connection& target = databases_[kTarget];
  int polls = 0;
  await("TARGET is repaired, but the subscription did not connect to SOURCE (see TARGET's log)",
        [&] {
          const Result workers = target.query(kWorkersQuery, {array_text(oids_of(subscribers_))});
          if (target.server_version() < 160000 && ++polls % kPollsPerWakeUp == 0 &&
              workers.integer(0, 0) == 0 && workers.boolean(0, 3))
            alter_all(target, "ENABLE");
          return workers.integer(0, 1) == std::ssize(subscribers_) &&
                 std::ranges::all_of(subscribers_, [&](const Subscriber& subscriber) {
                   return is_slot_active(databases_[kSource], subscriber);
                 });
        });
}

void Resync::alter_all(Connection& target, const char* action) const {
  for (const Subscriber& subscriber : subscribers_)
    target.query("ALTER SUBSCRIPTION " + subscriber.name + ' ' + action);
}

bool Resync::are_stopped() const {
  const Result state =
      databases_[kTarget].query(kWorkersQuery, {array_text(oids_of(subscribers_))});
  return state.integer(0, 0) == 0 && !state.boolean(0, 2);
}

void Resync::await(const std::string& problem, const std::function<bool()>& is_done) const {
  using namespace std::chrono;
  set_activity("waiting for replication");
  const auto deadline = steady_clock::now() + seconds(wait_seconds_);
  for (; !is_done(); std::this_thread::sleep_for(10ms)) {
    show_progress();
    if (steady_clock::now() > deadline)
      throw std::runtime_error(problem + " within " + counted(wait_seconds_, "second"));
  }
}

}  // namespace hellpk::cli

// The server keeps no state called "failing". A worker that meets an error exits, and is started
// again every wal_retrieve_retry_interval; since 15 such errors are counted. So a subscription is
// failing if its count rises or its worker stays away, and is well if its worker gets somewhere.
#include "cli/completeness/subscriptions.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/replication/subscription_catalog.h"

namespace hellpk::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The default wal_retrieve_retry_interval, and time to connect.
constexpr std::chrono::seconds kLongestWatch = 7s;
constexpr auto kPause = 50ms;
constexpr int kFirstVersionWithErrorCounts = 150000;

// Any role may read all this. A standby has its primary's subscriptions, but runs none.
constexpr const char* kSubscriberQuery = R"(
  SELECT s.oid, quote_ident(subname), subslotname, subpublications, subenabled,
         (SELECT min(pid) FROM pg_stat_subscription
          WHERE subid = s.oid AND relid IS NULL AND received_lsn IS NOT NULL),
         {errors}
  FROM {subscriptions} s WHERE NOT pg_is_in_recovery() ORDER BY subname)";

constexpr const char* kErrorCounts = R"(
  (SELECT apply_error_count FROM pg_stat_subscription_stats WHERE subid = s.oid),
  (SELECT sync_error_count FROM pg_stat_subscription_stats WHERE subid = s.oid))";

constexpr const char* kUncopiedQuery = R"(
  SELECT srrelid, srrelid::regclass::text FROM pg_subscription_rel
  WHERE srsubid = $1 AND srsubstate NOT IN ('s', 'r') ORDER BY 2)";

// A standby of the publisher knows its publications, but nothing of its slots.
constexpr const char* kPublisherQuery = R"(
  SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = ANY ($2::name[])),
         slot_name IS NULL AND NOT pg_is_in_recovery(),
         NOT pg_is_in_recovery() AND (wal_status = 'lost' OR to_jsonb(slot) ->> 'invalidation_reason' <> ''),
         confirmed_flush_lsn - '0/0',
         CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn() - '0/0' END,
         (SELECT quote_ident(min(name)) FROM unnest($2::name[]) AS name
          WHERE slot_name IS NOT NULL AND name NOT IN (SELECT pubname FROM pg_publication))
  FROM (SELECT) one LEFT JOIN pg_replication_slots slot
    ON slot_name = $1 AND database = current_database())";

constexpr const char* kResync =
    "hellpk repair {publisher} {subscriber} --all --apply --delete --resync";

struct Worker {
  Subscription subscription;
  std::string publications;
  bool enabled = false;
  std::string pid;  // empty unless it is connected
  std::optional<std::string> apply_errors;
  std::string copy_errors;
};

struct Slot {
  bool is_publisher = false;
  bool is_absent = false;
  bool is_lost = false;
  int64_t confirmed = 0;
  int64_t end_of_log = 0;
  std::optional<std::string> missing_publication;
};

class Watch {
 public:
  Watch(const Databases& databases, Side subscriber, Clock::time_point deadline)
      : subscriber_(databases[subscriber]),
        publisher_(databases[other(subscriber)]),
        side_(subscriber),
        deadline_(deadline) {}

  std::vector<Worker> workers() const {
    const bool counts = subscriber_.server_version() >= kFirstVersionWithErrorCounts;
    const Result found =
        subscriber_.query(fill(kSubscriberQuery, {{"subscriptions", kSubscriptions},
                                                  {"errors", counts ? kErrorCounts : "NULL, 0"}}));
    std::vector<Worker> workers;
    workers.reserve(found.rows());
    for (int row = 0; row < found.rows(); ++row) {
      workers.push_back({{found.text(row, 0), found.text(row, 1), found.text(row, 2)},
                         found.text(row, 3),
                         found.boolean(row, 4),
                         found.text(row, 5),
                         found.optional_text(row, 6),
                         found.text(row, 7)});
    }
    return workers;
  }

  void check(const Worker& first, std::vector<SubscriptionTrouble>& troubles) const {
    const Slot slot = slot_of(first);
    // One that runs without a slot here follows another server, with publications of these names.
    if (!slot.is_publisher || (slot.is_absent && !first.pid.empty())) return;
    if (const auto trouble = watch(first, slot)) troubles.push_back(*trouble);

    const Result uncopied = subscriber_.query(kUncopiedQuery, {first.subscription.oid});
    for (int row = 0; row < uncopied.rows(); ++row) {
      troubles.push_back(
          trouble(first, "copying", "it has not yet copied " + uncopied.text(row, 1),
                  first.copy_errors != "0"
                      ? "A first copy has failed before. The log of {subscriber} says why."
                      : "Wait for the first copy to finish."));
      troubles.back().copy_errors = first.copy_errors;
      troubles.back().table_oid = uncopied.text(row, 0);
    }
  }

 private:
  Slot slot_of(const Worker& worker) const {
    const Result found =
        publisher_.query(kPublisherQuery, {worker.subscription.slot, worker.publications});
    const auto position = [&](int i) { return found.is_null(0, i) ? 0 : found.integer(0, i); };
    return {found.boolean(0, 0) || !found.is_null(0, 3),
            found.boolean(0, 1),
            found.boolean(0, 2),
            position(3),
            position(4),
            found.optional_text(0, 5)};
  }

  std::optional<SubscriptionTrouble> watch(const Worker& first, const Slot& first_slot) const {
    const std::string resync = kResync;
    Worker now = first;
    Worker before;
    for (Slot slot = first_slot;; slot = slot_of(now)) {
      if (slot.is_lost) {
        return trouble(now, "failing", "its slot has lost log that it needs",
                       "Run " + resync + '.');
      }
      // Since 18 the publisher only warns of that, and sends the rest.
      if (slot.missing_publication) {
        return trouble(now, "failing",
                       "its publication " + *slot.missing_publication + " does not exist",
                       "If {publisher} is its publisher, create that or drop it from the "
                       "subscription. Then run " +
                           resync + '.');
      }
      if (!now.enabled) {
        const bool has_failed = now.apply_errors.value_or("0") != "0";
        return trouble(now, "disabled", has_failed ? "it has met errors" : "",
                       "Enable it with ALTER SUBSCRIPTION. If it then fails, run " + resync + '.');
      }
      if (slot.is_absent && now.pid.empty()) {
        return trouble(now, "failing",
                       "it is not running, and " + publisher_.label() + " has no slot for it",
                       "If {publisher} is its publisher, run " + resync + '.');
      }
      const std::string way_out =
          "The log of {subscriber} says why. If it misses a column or a table, add that there. "
          "After a conflict, run " +
          resync + '.';
      if (now.apply_errors != first.apply_errors && now.apply_errors != "0")
        return trouble(now, "failing", "it stops at a change that it cannot apply", way_out);

      const bool is_late = Clock::now() > deadline_;
      const bool has_lasted = !now.pid.empty() && now.pid == before.pid;
      const bool has_moved = has_lasted && slot.confirmed > first_slot.confirmed;
      const bool has_caught_up = !now.pid.empty() && slot.confirmed >= first_slot.end_of_log;
      const bool never_failed = !now.pid.empty() && now.apply_errors == "0";
      if (never_failed || has_caught_up || has_moved || (has_lasted && is_late))
        return std::nullopt;
      if (is_late) return trouble(now, "failing", "its worker does not stay running", way_out);

      set_activity("watching subscription " + now.subscription.name);
      std::this_thread::sleep_for(kPause);
      const std::vector<Worker> all = workers();
      const auto same = std::ranges::find(all, first.subscription.oid,
                                          [](const Worker& w) { return w.subscription.oid; });
      if (same == all.end()) return std::nullopt;
      before = std::exchange(now, *same);
    }
  }

  SubscriptionTrouble trouble(const Worker& worker, const char* problem, const std::string& detail,
                              const std::string& hint) const {
    return {side_,
            worker.subscription,
            {problem, "subscription", "", worker.subscription.name, detail},
            fill(hint, {{"publisher", publisher_.label()}, {"subscriber", subscriber_.label()}}),
            ""};
  }

  Connection& subscriber_;
  Connection& publisher_;
  const Side side_;
  const Clock::time_point deadline_;
};

}  // namespace

bool affects(const SubscriptionTrouble& trouble, const TablePair& pair) {
  if (!trouble.stops_replication())
    return std::ranges::count(pair.tables[trouble.subscriber].relatives(), trouble.table_oid) > 0;
  // Without its slot, a subscription is not known for a feed.
  return pair.replicated.outside_subscription[trouble.subscriber] == trouble.subscription.name ||
         std::ranges::any_of(pair.replicated.feeds, [&](const Feed& feed) {
           return feed.upstream != trouble.subscriber && feed.subscription &&
                  feed.subscription->oid == trouble.subscription.oid;
         });
}

std::vector<SubscriptionTrouble> check_subscriptions(const Databases& databases, int wait_seconds) {
  const auto deadline = Clock::now() + std::min(kLongestWatch, std::chrono::seconds(wait_seconds));
  const Both<std::vector<Worker>> workers = on_both_sides([&](Side side) {
    databases[side].pin_search_path();
    return Watch(databases, side, deadline).workers();
  });
  std::vector<SubscriptionTrouble> troubles;
  for (const Side side : {kTarget, kSource}) {
    for (const Worker& worker : workers[side])
      Watch(databases, side, deadline).check(worker, troubles);
  }
  return troubles;
}

const SubscriptionTrouble* trouble_with(const TablePair& pair,
                                        const std::vector<SubscriptionTrouble>& troubles) {
  const auto found =
      std::ranges::find_if(troubles, [&](const auto& trouble) { return affects(trouble, pair); });
  return found == troubles.end() ? nullptr : &*found;
}

std::optional<std::string> await_first_copies(const Databases& databases,
                                              const std::vector<TablePair>& pairs,
                                              std::vector<SubscriptionTrouble>& troubles) {
  const Patience::Duration limit = databases.patience().limit();
  const Clock::time_point deadline = Clock::now() + limit;
  std::map<std::string, std::string> errors_at_first;  // by subscription
  for (;; troubles = check_subscriptions(databases)) {
    std::vector<std::string> names;
    const SubscriptionTrouble* cause = nullptr;
    for (const TablePair& pair : pairs) {
      // A subscription's own trouble comes before those of its tables, and is not worth a wait.
      const SubscriptionTrouble* trouble = trouble_with(pair, troubles);
      if (!trouble || trouble->stops_replication()) continue;
      names.push_back(pair.name());
      cause = trouble;
    }
    if (!cause) return std::nullopt;

    const std::string subject = "subscription " + cause->subscription.name;
    const auto known = errors_at_first.emplace(cause->subscription.oid, cause->copy_errors).first;
    if (known->second != cause->copy_errors) {
      return fill(
          "{subject} has yet to copy {tables}, and a first copy keeps failing\nHINT: The log of "
          "{side} says why.",
          {{"subject", subject},
           {"tables", join_few(names)},
           {"side", label_of(cause->subscriber)}});
    }
    if (Clock::now() > deadline) {
      databases.patience().spend(limit);
      return subject + " is still copying " + join_few(names) + "\nHINT: Raise --wait.";
    }
    set_activity("waiting for " + subject + " to copy " + counted(std::ssize(names), "table"));
    std::this_thread::sleep_for(2 * kPause);
  }
}

}  // namespace hellpk::cli

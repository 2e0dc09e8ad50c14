#include "cli/replication/replication.h"

#include <algorithm>

#include "cli/base/text.h"
#include "cli/replication/standby.h"
#include "cli/replication/subscription_catalog.h"

namespace hellpk::cli {
namespace {

// Any role may read these catalogs and views.
constexpr const char* kRoleQuery = R"(
  SELECT pg_is_in_recovery(), EXISTS (SELECT FROM pg_subscription), oid
  FROM pg_database WHERE datname = current_database())";

// Since 17 a standby may hold a mere copy of the slot, and be behind the subscriber.
constexpr const char* kServedPublicationsQuery = R"(
  SELECT pubname, pg_is_in_recovery() AND to_jsonb(slot) ->> 'synced' = 'true'
  FROM pg_publication
  LEFT JOIN pg_replication_slots slot ON slot_name = $1 AND database = current_database()
  WHERE pubname = ANY ($2::name[]) AND (slot_name IS NOT NULL OR $3))";

constexpr const char* kPublicationsQuery =
    "SELECT pubname FROM pg_publication WHERE pubname = ANY ($1::name[])";

constexpr const char* kSubscribedNamesQuery = R"(
  SELECT format('%L.%L', nspname, relname), srrelid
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
  SELECT tgrelid FROM pg_trigger
  WHERE tgenabled IN ('A', 'R') AND tgtype & 1 = 1
    AND NOT tgisinternal AND tgfoid NOT IN {own_functions})";

Result list_subscriptions(Connection& connection) {
  return connection.query(
      std::string("SELECT oid, quote_ident(subname), subslotname, subpublications, "
                  "cardinality(subpublications) FROM ") +
      kSubscriptions + " s");
}

// A standby and its primary have the same subscriptions. A subscriber that began as a base backup
// of its publisher is a physical copy too, but has one of its own.
bool shares_subscription(Connection& standby, const Subscription& subscription) {
  return std::ranges::count(list_subscriptions(standby).column(0), subscription.oid) > 0;
}

}  // namespace

Replication::Replication(const Databases& databases, const std::vector<std::string>& assumed)
    : databases_(databases) {
  const Both<Result> roles = databases.query(kRoleQuery);
  for (const Side side : kSides) in_recovery_[side] = roles[side].boolean(0, 0);
  physical_copies_ =
      roles[kSource].view(0, 2) == roles[kTarget].view(0, 2) && are_physical_copies(databases);
  for (const Side side : kSides) {
    if (roles[side].boolean(0, 1)) find_subscriptions(side, assumed);
  }
  for (const Side side : kSides) {
    if (in_recovery_[side] && may_follow_other_side(databases, side))
      feeds_.push_back({other(side), std::nullopt});
  }
}

void Replication::find_subscriptions(Side replica, const std::vector<std::string>& assumed) {
  const Result subscriptions = list_subscriptions(databases_[replica]);
  subscribes_[replica] = subscriptions.rows() > 0;
  const Side upstream = other(replica);
  std::vector<std::string> names;
  for (int row = 0; row < subscriptions.rows(); ++row) {
    const Subscription subscription{subscriptions.text(row, 0), subscriptions.text(row, 1),
                                    subscriptions.text(row, 2)};
    const bool is_assumed = replica == kTarget && std::ranges::count(assumed, subscription.oid) > 0;
    const Result served = databases_[upstream].query(
        kServedPublicationsQuery,
        {subscription.slot, subscriptions.text(row, 3), is_assumed ? "t" : "f"});
    std::ranges::move(served.column(0), std::back_inserter(names));
    if (served.rows() > 0 && served.rows() < subscriptions.integer(row, 4))
      lacks_publication_ = subscription.name;
    // A publisher's standby has its publications, but seldom its slots.
    if (served.rows() == 0 && in_recovery_[upstream] &&
        !(physical_copies_ && shares_subscription(databases_[upstream], subscription))) {
      const Result known =
          databases_[upstream].query(kPublicationsQuery, {subscriptions.text(row, 3)});
      std::ranges::move(known.column(0), std::back_inserter(names));
    }
    find_unsubscribed(replica, subscription, subscriptions.text(row, 3));
    // A standby of either end cannot tell how far the subscription has come.
    if (served.rows() > 0 && !served.boolean(0, 1) && !in_recovery_[replica])
      feeds_.push_back({upstream, subscription});
  }
  if (!subscribes_[replica]) return;
  for (const std::string& oid :
       databases_[replica]
           .query(fill(kArrivalTriggersQuery, {{"own_functions", kOwnFunctions}}))
           .column(0))
    with_arrival_trigger_[replica].insert(oid);
  if (!names.empty()) publications_[upstream].emplace(databases_[upstream], array_text(names));
}

// It goes by the publications' names alone: a subscription that has never connected has no slot.
void Replication::find_unsubscribed(Side replica, const Subscription& subscription,
                                    const std::string& publications) {
  const Side upstream = other(replica);
  const Result subscribed = databases_[replica].query(kSubscribedNamesQuery, {subscription.oid});
  for (const std::string& oid : subscribed.column(1)) {
    if (!subscription.slot.empty()) writers_[replica].emplace(oid, subscription);
  }
  const Result missing = databases_[upstream].query(
      kUnsubscribedQuery, {publications, array_text(subscribed.column(0))});
  for (const std::string& oid : missing.column(0)) unsubscribed_[upstream][oid] = subscription.name;
}

std::optional<Feed> Replication::standby_feed() const {
  const auto found =
      std::ranges::find_if(feeds_, [](const Feed& feed) { return !feed.subscription; });
  return found == feeds_.end() ? std::nullopt : std::optional(*found);
}

const Publications* Replication::publications_of(Side upstream) const {
  return publications_[upstream] ? &*publications_[upstream] : nullptr;
}

Replicated Replication::of(const Both<Table>& tables) const {
  Replicated replicated;
  replicated.has_publisher = has_publisher();
  if (tables[kSource].oid == tables[kTarget].oid) {
    replicated.physical_copy = physical_copies_;
    std::ranges::copy_if(feeds_, std::back_inserter(replicated.feeds),
                         [](const Feed& feed) { return !feed.subscription; });
  }
  for (const Side replica : kSides) {
    if (!subscribes_[replica]) continue;
    const Side upstream = other(replica);
    if (publications_[upstream]) {
      replicated.published[upstream] = publications_[upstream]->of(tables[upstream]);
    }
    for (const std::string& oid : tables[upstream].relatives()) {
      const auto found = unsubscribed_[upstream].find(oid);
      if (found != unsubscribed_[upstream].end())
        replicated.awaiting_refresh[replica] = found->second;
    }
    std::map<std::string, std::string> writers;  // their names, by OID
    for (const std::string& oid : tables[replica].relatives()) {
      replicated.rewritten_on_arrival |= with_arrival_trigger_[replica].contains(oid);
      for (auto [writer, end] = writers_[replica].equal_range(oid); writer != end; ++writer)
        writers[writer->second.oid] = writer->second.name;
    }
    for (const auto& writer : writers) {
      const auto feed = std::ranges::find_if(feeds_, [&](const Feed& feed) {
        return feed.upstream == upstream && feed.subscription &&
               feed.subscription->oid == writer.first;
      });
      if (feed != feeds_.end()) {
        replicated.feeds.push_back(*feed);
      } else {
        replicated.outside_subscription[replica] = writer.second;
      }
    }
    // A publication says nothing about a copy under another name, or about a view.
    if (tables[upstream].name != tables[replica].name &&
        (writers.empty() || !tables[replica].is_stored())) {
      replicated.published[upstream].reset();
      replicated.awaiting_refresh[replica].reset();
    }
  }
  return replicated;
}

}  // namespace hellpk::cli

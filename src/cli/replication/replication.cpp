#include "cli/replication/replication.h"

#include <algorithm>

#include "cli/base/text.h"
#include "cli/replication/standby.h"

namespace hellpk::cli {
namespace {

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

}  // namespace

Replication::Replication(const Databases& databases) : databases_(databases) {
  const Both<Result> roles = databases.query(kRoleQuery);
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

void Replication::find_subscriptions(Side replica) {
  const Result subscriptions = databases_[replica].query(kSubscriptionsQuery);
  subscribes_[replica] = subscriptions.rows() > 0;
  const Side upstream = other(replica);
  std::vector<std::string> names;
  for (int row = 0; row < subscriptions.rows(); ++row) {
    const Subscription subscription{subscriptions.text(row, 0), subscriptions.text(row, 1),
                                    subscriptions.text(row, 2)};
    const Result served = databases_[upstream].query(
        kServedPublicationsQuery, {subscription.slot, subscriptions.text(row, 3)});
    std::ranges::move(served.column(0), std::back_inserter(names));
    // A publisher's standby has its publications, but seldom its slots.
    if (served.rows() == 0 && in_recovery_[upstream] && !physical_copies_) {
      const Result known =
          databases_[upstream].query(kPublicationsQuery, {subscriptions.text(row, 3)});
      std::ranges::move(known.column(0), std::back_inserter(names));
    }
    find_unsubscribed(replica, subscription, subscriptions.text(row, 3));
    // A standby of either end cannot tell how far the subscription has come.
    if (served.rows() > 0 && !served.boolean(0, 1) && !in_recovery_[replica])
      feeds_.push_back({upstream, subscription});
  }
  if (!names.empty()) publications_[upstream].emplace(databases_[upstream], array_text(names));
}

// It goes by the publications' names alone: a subscription that has never connected has no slot.
void Replication::find_unsubscribed(Side replica, const Subscription& subscription,
                                    const std::string& publications) {
  const Side upstream = other(replica);
  const Result subscribed = databases_[replica].query(kSubscribedNamesQuery, {subscription.oid});
  const Result missing = databases_[upstream].query(
      kUnsubscribedQuery, {publications, array_text(subscribed.column(0))});
  for (const std::string& oid : missing.column(0)) unsubscribed_[upstream][oid] = subscription.name;
}

const Publications* Replication::publications_of(Side upstream) const {
  return publications_[upstream] ? &*publications_[upstream] : nullptr;
}

Replicated Replication::of(const Both<Table>& tables) const {
  Replicated replicated;
  if (tables[kSource].oid == tables[kTarget].oid) {
    replicated.physical_copy = physical_copies_;
    std::ranges::copy_if(feeds_, std::back_inserter(replicated.feeds),
                         [](const Feed& feed) { return !feed.subscription; });
  }
  for (const Side replica : kSides) {
    if (!subscribes_[replica]) continue;
    const Side upstream = other(replica);
    if (publications_[upstream]) {
      replicated.published[upstream] = publications_[upstream]->of(tables[upstream].members);
    }
    for (const std::string& oid : tables[upstream].relatives()) {
      const auto found = unsubscribed_[upstream].find(oid);
      if (found != unsubscribed_[upstream].end())
        replicated.awaiting_refresh[replica] = found->second;
    }
    const std::string family = array_text(tables[replica].relatives());
    const Result triggers = databases_[replica].query(
        fill(kArrivalTriggersQuery, {{"own_functions", kOwnFunctions}}), {family});
    replicated.rewritten_on_arrival |= triggers.rows() > 0;
    const Result writers = databases_[replica].query(kTableSubscriptionsQuery, {family});
    for (int row = 0; row < writers.rows(); ++row) {
      const auto feed = std::ranges::find_if(feeds_, [&](const Feed& feed) {
        return feed.upstream == upstream && feed.subscription &&
               feed.subscription->oid == writers.view(row, 0);
      });
      if (feed != feeds_.end()) {
        replicated.feeds.push_back(*feed);
      } else {
        replicated.outside_subscription[replica] = writers.text(row, 1);
      }
    }
  }
  return replicated;
}

}  // namespace hellpk::cli

#include "cli/repair/subscribers.h"

#include <libpq-fe.h>

#include <algorithm>
#include <map>
#include <thread>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/repair/refusals.h"

namespace hellpk::cli {
namespace {

constexpr const char* kSubscriptionsQuery = R"(
  SELECT oid, quote_ident(subname), subslotname, subpublications, subenabled, {failover},
         {two_phase}, has_column_privilege('pg_subscription', 'subconninfo', 'SELECT'),
         ARRAY[subname::text, quote_ident(subname)] && $1::text[],
         pg_has_role(subowner, current_user, 'MEMBER')
  FROM pg_subscription
  WHERE subslotname IS NOT NULL
    AND subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
  ORDER BY subname)";

// The second value is NULL if the server has no such slot, and false if no subscription to this
// database can have made it.
constexpr const char* kPublisherQuery = R"(
  SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = ANY ($2::name[])),
         (SELECT (database, plugin) IS NOT DISTINCT FROM (current_database(), 'pgoutput')
          FROM pg_replication_slots WHERE slot_name = $1),
         current_setting('max_prepared_transactions') <> '0', pg_is_in_recovery(),
         current_database(), host(inet_server_addr()), current_setting('port'),
         (SELECT quote_ident(min(name)) FROM unnest($2::text[]) name
          WHERE name NOT IN (SELECT pubname FROM pg_publication)),
         EXISTS (SELECT FROM pg_replication_slots s
                 WHERE slot_name = $1 AND to_jsonb(s) ->> 'failover' = 'true'),
         CASE WHEN pg_is_in_recovery() THEN '0/0' ELSE pg_current_wal_insert_lsn() END)";

// Not a parallel worker, which has a leader.
constexpr const char* kWorkerQuery = R"(
  SELECT max(pid) FROM pg_stat_subscription s
  WHERE subid = $1 AND relid IS NULL AND to_jsonb(s) ->> 'leader_pid' IS NULL)";

// A copied table stays in state 's' for as long as the worker fails, and gets only the changes
// beyond srsublsn. After a failover, that may lie beyond the end of SOURCE's log, $2.
constexpr const char* kSubscribedQuery = R"(
  SELECT format('%L.%L', nspname, relname), format('%I.%I', nspname, relname),
         srsubstate = 'r' OR srsubstate = 's' AND srsublsn <= $2::pg_lsn
  FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid
  JOIN pg_namespace n ON n.oid = relnamespace WHERE srsubid = $1 ORDER BY 2)";

constexpr const char* kPublishedQuery = R"(
  SELECT format('%L.%L', schemaname, tablename) FROM pg_publication_tables
  WHERE pubname = ANY ($1::name[]))";

constexpr const char* kTargetNeedsQuery = R"(
  SELECT format('ownership of subscription %I', subname) FROM pg_subscription
  WHERE oid = ANY ($1::oid[]) AND NOT pg_has_role(subowner, 'USAGE')
  UNION ALL
  SELECT format('a superuser, as subscription %I has password_required = false', subname)
  FROM pg_subscription
  WHERE oid = ANY ($1::oid[]) AND NOT {password_required} AND current_setting('is_superuser') = 'off'
  UNION ALL
  SELECT 'EXECUTE on function pg_replication_origin_advance(text, pg_lsn)'
  WHERE NOT has_function_privilege('pg_replication_origin_advance(text, pg_lsn)', 'EXECUTE')
  UNION ALL
  SELECT 'TEMPORARY on the database' WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')
  UNION ALL
  SELECT format('%s on table %I.%I', string_agg(DISTINCT privilege, ', '), nspname, relname)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
       unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
  WHERE format('%I.%I', nspname, relname) = ANY ($2::text[])
    AND NOT has_table_privilege(c.oid, privilege)
  GROUP BY nspname, relname)";

constexpr const char* kSourceNeedsQuery = R"(
  SELECT format('%s more in max_replication_slots', short)
  FROM (SELECT count(*) + $1::int - current_setting('max_replication_slots')::int AS short
        FROM pg_replication_slots) slots WHERE short > 0
  UNION ALL
  SELECT 'wal_level = logical' WHERE current_setting('wal_level') <> 'logical')";

constexpr const char* kLeftOutQuery = R"(
  SELECT quote_ident(attname) FROM pg_attribute
  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND attname <> ALL ($2::name[]))";

// `publisher` is SOURCE's answer to kPublisherQuery.
bool names_source(const std::string& conninfo, const Address& address, const Result& publisher) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(conninfo.c_str(), nullptr), PQconninfoFree);
  std::map<std::string, std::string> given{{"port", "5432"}};
  for (const PQconninfoOption* option = options.get(); option && option->keyword; ++option) {
    if (option->val) given[option->keyword] = option->val;
  }
  const std::string host = given.contains("hostaddr") ? given["hostaddr"] : given["host"];
  const bool as_given =
      (host == address.host || host == address.hostaddr) && given["port"] == address.port;
  const bool as_listening = host == publisher.view(0, 5) && given["port"] == publisher.view(0, 6);
  return !host.empty() && (as_given || as_listening) &&
         given[given.contains("dbname") ? "dbname" : "user"] == publisher.view(0, 4);
}

enum class Worker { kDown, kOnSource, kElsewhere };

// A slot is named after its subscription, so shards and clones have namesakes. One that is active
// for another subscriber passes here, but is found out when it stays active after the DISABLE.
Worker find_worker(const Databases& databases, const Subscriber& subscriber) {
  const auto worker = [&] {
    return databases[kTarget].query(kWorkerQuery, {subscriber.oid}).text(0, 0);
  };
  const std::string pid = worker();
  // A worker shows no sign of being connected to an idle publisher, except that it lasts.
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + 3s;
  for (; !pid.empty() && worker() == pid; std::this_thread::sleep_for(20ms)) {
    if (is_slot_active(databases[kSource], subscriber)) return Worker::kOnSource;
    if (steady_clock::now() > deadline) return Worker::kElsewhere;
  }
  return Worker::kDown;
}

std::string doubt_about(const Subscriber& subscriber) {
  return fill(
      "cannot tell whether SOURCE is the publisher of subscription {name}, whose connection string "
      "is unreadable, names another address or was given by a less privileged role\nHINT: If it "
      "is, pass --trust-subscription {name}.",
      {{"name", subscriber.name}});
}

void refuse_if_unsafe(Connection& source, const Subscriber& subscriber, bool two_phase,
                      const Result& publisher) {
  if (publisher.boolean(0, 3)) {
    source.fail(
        "--resync needs the primary, and this is a standby\nHINT: If the subscription connects to "
        "this standby, give it the primary with ALTER SUBSCRIPTION ... CONNECTION first.");
  }
  if (!publisher.is_null(0, 7)) {
    source.fail("subscription " + subscriber.name + " names publication " + publisher.text(0, 7) +
                ", which does not exist\nHINT: Create it, or drop it from the subscription.");
  }
  // A transaction prepared before the new position, and committed after it, would arrive as a
  // COMMIT PREPARED of nothing. No view shows whether there was one at that instant.
  if (two_phase && publisher.boolean(0, 2)) {
    throw std::runtime_error(
        "cannot resync subscription " + subscriber.name +
        ": it has two_phase, so prepared transactions may be in flight\nHINT: Drop it, resolve its "
        "prepared transactions in TARGET, and create it with copy_data = false, enabled = false "
        "and without two_phase. Then run this again.");
  }
}

}  // namespace

std::vector<std::string> oids_of(const Subscribers& subscribers) {
  std::vector<std::string> oids(subscribers.size());
  std::ranges::transform(subscribers, oids.begin(), &Subscriber::oid);
  return oids;
}

bool is_slot_active(Connection& source, const Subscriber& subscriber) {
  return source
             .query("SELECT FROM pg_replication_slots WHERE slot_name = $1 AND active",
                    {subscriber.slot})
             .rows() > 0;
}

Subscribers find_subscribers(const Databases& databases, const std::vector<std::string>& trusted) {
  Connection& source = databases[kSource];
  Connection& target = databases[kTarget];
  const int version = target.server_version();
  if (version < 140000 && target.query("SHOW is_superuser").view(0, 0) != "on")
    target.fail("--resync needs a superuser on PostgreSQL 13, to move a replication origin");
  const Result found =
      target.query(fill(kSubscriptionsQuery,
                        {{"failover", version >= 170000 ? "subfailover" : "false"},
                         {"two_phase", version >= 150000 ? "subtwophasestate <> 'd'" : "false"}}),
                   {array_text(trusted)});
  Subscribers subscribers;
  Subscribers unlikely;
  for (int row = 0; row < found.rows(); ++row) {
    Subscriber subscriber{{found.text(row, 0), found.text(row, 1), found.text(row, 2)},
                          found.text(row, 3),
                          found.boolean(row, 4),
                          found.boolean(row, 5)};
    const Result publisher =
        source.query(kPublisherQuery, {subscriber.slot, subscriber.publications});
    subscriber.has_slot = publisher.boolean(0, 1);
    subscriber.failover |= publisher.boolean(0, 8);
    subscriber.log_end = publisher.text(0, 9);
    const bool slot_is_anothers = !subscriber.has_slot && !publisher.is_null(0, 1);
    if (!publisher.boolean(0, 0) || slot_is_anothers) continue;
    const Worker worker = find_worker(databases, subscriber);
    if (worker == Worker::kElsewhere) continue;
    const auto conninfo = [&] {
      return target
          .query("SELECT subconninfo FROM pg_subscription WHERE oid = $1", {subscriber.oid})
          .text(0, 0);
    };
    // A position in another server's log would make the subscription skip changes, silently.
    // And whoever may create a subscription may give it any address and anyone's slot.
    subscriber.is_doubtful = worker == Worker::kDown && !found.boolean(row, 8) &&
                             !(found.boolean(row, 7) && found.boolean(row, 9) &&
                               names_source(conninfo(), source.address(), publisher));
    if (!subscriber.is_doubtful)
      refuse_if_unsafe(source, subscriber, found.boolean(row, 6), publisher);
    (subscriber.is_doubtful && !subscriber.has_slot ? unlikely : subscribers)
        .push_back(std::move(subscriber));
  }
  if (subscribers.empty()) subscribers.swap(unlikely);
  for (const Subscriber& subscriber : unlikely) note(doubt_about(subscriber));
  if (subscribers.empty()) {
    target.fail(
        "--resync found no subscription whose publisher is SOURCE\nHINT: If SOURCE is the "
        "publisher, check that it still has the publications.");
  }
  return subscribers;
}

// Versions quote different words, so names are matched as literals.
std::vector<std::string> subscribed_tables(const Databases& databases,
                                           const Subscribers& subscribers) {
  std::set<std::string> names;
  for (const Subscriber& subscriber : subscribers) {
    for (const Side side : kSides) databases[side].pin_search_path();
    databases[kSource].send(kPublishedQuery, {subscriber.publications});
    databases[kTarget].send(kSubscribedQuery, {subscriber.oid, subscriber.log_end});
    const auto [published, subscribed] = databases.receive();
    std::vector<std::string> sent = published.column(0);
    std::ranges::sort(sent);
    for (int row = 0; row < subscribed.rows(); ++row) {
      // Its copy has a slot and a position of its own.
      if (!subscribed.boolean(row, 2)) {
        databases[kTarget].fail(
            "subscription " + subscriber.name + " has not finished its first copy of " +
            subscribed.text(row, 1) +
            "\nHINT: If that copy cannot finish, drop the subscription, create it with "
            "copy_data = false and enabled = false, and run this again.");
      }
      if (std::ranges::binary_search(sent, subscribed.text(row, 0)))
        names.insert(subscribed.text(row, 1));
    }
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> unmet_needs(const Databases& databases, const Subscribers& subscribers,
                                     const std::vector<std::string>& tables) {
  const auto new_slots = 1 + std::ranges::count(subscribers, false, &Subscriber::has_slot);
  databases[kSource].send(kSourceNeedsQuery, {std::to_string(new_slots)});
  const bool has_option = databases[kTarget].server_version() >= 160000;
  databases[kTarget].send(
      fill(kTargetNeedsQuery, {{"password_required", has_option ? "subpasswordrequired" : "true"}}),
      {array_text(oids_of(subscribers)), array_text(tables)});
  const Both<Result> needs = databases.receive();
  std::vector<std::string> lines;
  for (const Subscriber& subscriber : subscribers) {
    if (subscriber.is_doubtful) lines.push_back(doubt_about(subscriber));
  }
  for (const Side side : kSides) {
    for (const std::string& need : needs[side].column(0))
      lines.push_back(label_of(side) + (": --resync needs " + need));
  }
  return lines;
}

void require_published_columns(Connection& source, const TablePair& pair) {
  if (pair.tables[kSource].columns.size() == pair.tables[kSource].definition.size()) return;
  std::vector<std::string> covered;
  if (const auto& published = pair.replicated.published[kSource])
    covered.assign(published->withheld_columns.begin(), published->withheld_columns.end());
  for (const Column& column : pair.tables[kSource].columns) covered.push_back(column.name);
  const Result left_out =
      source.query(kLeftOutQuery, {pair.tables[kSource].oid, array_text(covered)});
  if (left_out.rows() > 0)
    refuse(pair, "column " + left_out.text(0, 0) +
                     " is published, but is excluded or missing in TARGET, so --resync would lose "
                     "its changes\nHINT: If TARGET lacks it, add it there. The subscription may "
                     "then go on by itself.");
}

}  // namespace hellpk::cli

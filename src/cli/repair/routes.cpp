#include "cli/repair/routes.h"

#include <algorithm>

#include "cli/base/text.h"
#include "cli/compare/difference.h"
#include "cli/repair/refusals.h"
#include "cli/replication/standby.h"

namespace hellpk::cli {
namespace {

// A subscription's origin is pg_OID, and pg_OID_TABLE while it copies a table. Origins belong to
// the whole server, and name no database.
constexpr const char* kStateQuery = R"(
  SELECT pg_is_in_recovery(), min(roname) FROM pg_replication_origin
  WHERE roname <> ALL ($1::text[])
    AND NOT EXISTS (SELECT FROM pg_stat_subscription WHERE roname ~ ('^pg_' || subid || '(_\d+)?$')))";

// A publication counts without a slot, which may be on a standby. pgoutput sends only what is
// published, and other plugins may send anything.
constexpr const char* kOutletQuery = R"(
  SELECT format('publication %I', pubname)
  FROM pg_publication_tables JOIN pg_namespace n ON nspname = schemaname
  JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
  WHERE c.oid = ANY ($1::oid[])
  UNION ALL
  SELECT format('replication slot %I', slot_name) FROM pg_replication_slots
  WHERE database = current_database() AND plugin <> 'pgoutput'
  ORDER BY 1 LIMIT 1)";

// `origin` is a replication origin that no subscription owns, and so shows another tool at work.
void check_into_target(const TablePair& pair, const std::optional<std::string>& origin) {
  if (const auto& name = pair.replicated.outside_subscription[kTarget]) {
    refuse(pair, "subscription " + *name +
                     " in TARGET writes to it, and SOURCE is not its publisher, "
                     "so lag cannot be told from drift\nHINT: Give the publisher as SOURCE.");
  }
  if (!pair.replicated.feeds.empty() && pair.name() != pair.tables[kTarget].name) {
    refuse(pair, "replication writes to " + pair.tables[kTarget].name +
                     " in TARGET from another table, so lag cannot be told from drift");
  }
  if (origin) {
    refuse(pair, "replication origin " + display(*origin) +
                     " in TARGET belongs to no subscription, so another tool may be writing there, "
                     "and lag cannot be told from drift\nHINT: Once that tool has caught up and is "
                     "stopped, or if it never writes to these tables, name the origin with "
                     "--ignore-origin.");
  }
}

void check_from_target_to_source(Connection& target, const TablePair& pair,
                                 const std::optional<std::string>& origin) {
  const Replicated& replicated = pair.replicated;
  const auto& subscription = replicated.outside_subscription[kSource]
                                 ? replicated.outside_subscription[kSource]
                                 : replicated.awaiting_refresh[kSource];
  if (!subscription && !origin) return;
  // If SOURCE passes on every change, one that came from TARGET would go round for ever.
  const auto& published = replicated.published[kSource];
  if (!replicated.feeds.empty() && published && published->sends_every_change() &&
      !published->row_filter)
    return;
  const Result outlet = target.query(kOutletQuery, {array_text(pair.tables[kTarget].relatives())});
  if (outlet.rows() == 0) return;
  refuse(
      pair,
      fill("SOURCE may be downstream of TARGET, and then TARGET's newest changes would be undone\n"
           "DETAIL: TARGET sends the table out through {outlet}, and SOURCE takes it in through "
           "{inlet}.\nHINT: Give the upstream database first.{more}",
           {{"outlet", outlet.view(0, 0)},
            {"inlet", subscription ? "subscription " + *subscription
                                   : "replication origin " + display(*origin)},
            {"more", subscription ? ""
                                  : " If that origin carries nothing from TARGET, name it with "
                                    "--ignore-origin."}}));
}

}  // namespace

void check_routes(const Databases& databases, const std::vector<TablePair>& pairs,
                  const std::vector<std::string>& ignored_origins) {
  for (const Side side : kSides) databases[side].pin_search_path();
  for (const Side side : kSides) databases[side].send(kStateQuery, {array_text(ignored_origins)});
  const Both<Result> state = databases.receive();
  // A standby has no feed for a table that its primary has meanwhile replaced.
  const bool source_is_standby_of_target =
      state[kSource].boolean(0, 0) && may_follow_other_side(databases, kSource);
  for (const TablePair& pair : pairs) {
    if (source_is_standby_of_target ||
        std::ranges::count(pair.replicated.feeds, kTarget, &Feed::upstream) > 0) {
      refuse(pair,
             "SOURCE replicates it from TARGET, so the changes would flow back\n"
             "HINT: Give the publisher or primary first.");
    }
    check_into_target(pair, state[kTarget].optional_text(0, 1));
    check_from_target_to_source(databases[kTarget], pair, state[kSource].optional_text(0, 1));
  }
}

}  // namespace hellpk::cli

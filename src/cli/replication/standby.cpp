#include "cli/replication/standby.h"

namespace hellpk::cli {
namespace {

// Every physical copy has these, including one that has since been promoted.
constexpr const char* kOriginQuery = R"(
  SELECT system_identifier || '/' || oid
  FROM pg_control_system(), pg_database WHERE datname = current_database())";

// The control file's timelines trail the real one. received_tli needs pg_read_all_stats.
constexpr const char* kStandbyQuery = R"(
  SELECT pg_last_wal_replay_lsn(), greatest(timeline_id, min_recovery_end_timeline, received_tli),
         pid IS NOT NULL, received_tli
  FROM pg_control_checkpoint(), pg_control_recovery() LEFT JOIN pg_stat_wal_receiver ON true)";

// A standby is never ahead of its primary. One on an earlier timeline may have yet to cross over
// after a failover, but not if it streams while this server streams to no standby.
constexpr const char* kMayBePrimaryQuery = R"(
  SELECT $1::pg_lsn <= position AND $2::int <= timeline
         AND ($2::int = timeline OR NOT $3::boolean OR EXISTS (
                SELECT FROM pg_stat_replication WHERE NOT EXISTS (
                  SELECT FROM pg_replication_slots WHERE active_pid = pid AND slot_type = 'logical')))
  FROM pg_current_wal_insert_lsn() AS position,
       LATERAL (SELECT ('x' || left(pg_walfile_name(position), 8))::bit(32)::int) t (timeline))";

}  // namespace

bool are_physical_copies(const Databases& databases) {
  const Both<Result> origin = databases.query(kOriginQuery);
  return origin[kSource].view(0, 0) == origin[kTarget].view(0, 0);
}

bool may_follow_other_side(const Databases& databases, Side standby) {
  const Side upstream = other(standby);
  if (!are_physical_copies(databases)) return false;

  const Result state = databases[standby].query(kStandbyQuery);
  if (databases[upstream].query("SELECT pg_is_in_recovery()").boolean(0, 0)) {
    const Result peer = databases[upstream].query(kStandbyQuery);
    return state.is_null(0, 3) || peer.is_null(0, 3) || state.view(0, 3) == peer.view(0, 3);
  }
  return databases[upstream]
      .query(kMayBePrimaryQuery, {state.text(0, 0), state.text(0, 1), state.text(0, 2)})
      .boolean(0, 0);
}

}  // namespace hellpk::cli

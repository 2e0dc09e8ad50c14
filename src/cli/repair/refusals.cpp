#include "cli/repair/refusals.h"

#include <algorithm>
#include <map>
#include <set>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// The row triggers that act on replicated changes, and may not act alike on a repair. An ALWAYS
// trigger can tell the two apart in any function that it calls, so where $2 says that the table is
// subscribed to, only the user can clear one: in $3.
constexpr const char* kReplicaTriggersQuery = R"(
  SELECT quote_ident(tgname), tgrelid::regclass, tgenabled = 'R'
  FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
  WHERE tgrelid = ANY ($1::oid[]) AND tgtype & 1 = 1 AND NOT tgisinternal
    AND tgfoid NOT IN {own_functions}
    AND (tgenabled = 'R'
         OR tgenabled = 'A' AND NOT ARRAY[tgname::text, quote_ident(tgname)] && $3::text[]
            AND ($2 OR pg_get_triggerdef(t.oid) || prosrc ~* 'session_replication_role'))
  ORDER BY tgrelid, tgname LIMIT 1)";

bool covers(const TablePair& whole, const TablePair& part) {
  return &whole != &part && std::ranges::all_of(kSides, [&](Side side) {
    const Table& table = whole.tables[side];
    return std::ranges::count(table.members, part.tables[side].oid) > 0 &&
           std::ranges::all_of(part.tables[side].columns,
                               [&](const Column& column) { return table.find(column.name); });
  });
}

void check_published(const TablePair& pair, const Tally& wanted) {
  if (const auto& name = pair.replicated.awaiting_refresh[kTarget]) {
    refuse(pair,
           fill("it is published, but subscription {name} has yet to copy it or a part of it, "
                "and that copy would fail on the rows put there\n"
                "HINT: Run ALTER SUBSCRIPTION {name} REFRESH PUBLICATION in TARGET first.",
                {{"name", *name}}));
  }
  const auto& published = pair.replicated.published[kSource];
  if (!published) return;
  for (const auto& [kind, sent, changes] : {std::tuple{kMissing, published->inserts, "inserts"},
                                            std::tuple{kChanged, published->updates, "updates"},
                                            std::tuple{kExtra, published->deletes, "deletes"},
                                            std::tuple{kExtra, published->truncates, "TRUNCATE"}}) {
    if (wanted.kinds[kind] > 0 && !sent) {
      refuse(pair, std::string("its publication withholds ") + changes);
    }
  }
}

// No row tells any longer where it was first written, so any difference may be meant.
void check_origin_filter(Connection& target, const TablePair& pair) {
  if (target.server_version() < 160000) return;
  for (const Feed& feed : pair.replicated.feeds) {
    if (!feed.subscription) continue;
    const Result filtering =
        target.query("SELECT FROM pg_subscription WHERE oid = $1 AND suborigin <> 'any'",
                     {feed.subscription->oid});
    if (filtering.rows() == 0) continue;
    refuse(pair,
           fill("subscription {name} has origin = none, which withholds the changes that were "
                "replicated into SOURCE, and these cannot be told from drift\nHINT: If TARGET is "
                "meant to have them all, run ALTER SUBSCRIPTION {name} SET (origin = any) there.",
                {{"name", feed.subscription->name}}));
  }
}

void check_replica_triggers(Connection& target, const TablePair& pair,
                            const std::vector<std::string>& trusted) {
  const Result triggers =
      target.query(fill(kReplicaTriggersQuery, {{"own_functions", kOwnFunctions}}),
                   {array_text(pair.tables[kTarget].members),
                    pair.replicated.feeds.empty() ? "f" : "t", array_text(trusted)});
  if (triggers.rows() == 0) return;
  const bool replica_only = triggers.boolean(0, 2);
  refuse(
      pair,
      fill("in TARGET, trigger {name} on {table} {how}, so it may mask or withhold what a repair "
           "would write\nHINT: {step} treats all sessions alike, pass --trust-trigger {name}. "
           "Leave out what it alters with --exclude-columns or --where.",
           {{"name", triggers.view(0, 0)},
            {"table", triggers.view(0, 1)},
            {"how", replica_only ? "is enabled for replication only (ENABLE REPLICA)"
                                 : "fires for replicated rows (ENABLE ALWAYS)"},
            {"step", replica_only ? "Once it is an ALWAYS trigger that" : "If it"}}));
}

}  // namespace

void refuse(const TablePair& pair, const std::string& reason) {
  throw std::runtime_error("cannot repair " + pair.name() + ": " + reason);
}

void remove_overlaps(std::vector<TablePair>& pairs) {
  std::vector<const TablePair*> wholes;
  for (const TablePair& pair : pairs) {
    if (pair.tables[kSource].members.size() > 1) wholes.push_back(&pair);
  }
  std::vector<TablePair> kept;
  std::ranges::copy_if(pairs, std::back_inserter(kept), [&](const TablePair& part) {
    return std::ranges::none_of(wholes,
                                [&](const TablePair* whole) { return covers(*whole, part); });
  });
  pairs = std::move(kept);

  for (const Side side : kSides) {
    std::map<std::string, std::string> owners;
    for (const TablePair& pair : pairs) {
      for (const std::string& member : pair.tables[side].members) {
        const auto [owner, is_first] = owners.emplace(member, pair.name());
        if (is_first) continue;
        refuse(pair, fill("in {side} it shares rows with {other}\nHINT: Name only one of them.",
                          {{"side", label_of(side)}, {"other", owner->second}}));
      }
    }
  }
}

void check_repairable(const Databases& databases, const std::vector<TablePair>& pairs) {
  const std::map<char, std::string> unguarded{
      {'m', "a materialized view"}, {'v', "a view"}, {'f', "a foreign table"}};
  std::set<std::string> read;
  for (const TablePair& pair : pairs) {
    if (!databases.are_one()) break;
    const Table& source = pair.tables[kSource];
    read.insert(source.members.begin(), source.members.end());
    read.insert(source.sources.begin(), source.sources.end());
  }
  for (const TablePair& pair : pairs) {
    const Table& target = pair.tables[kTarget];
    if (const auto noun = unguarded.find(target.kind); noun != unguarded.end()) {
      refuse(pair, "in TARGET it is " + noun->second +
                       "\nHINT: Name the table that holds its rows, as in source_view=table.");
    }
    if (std::ranges::any_of(target.members,
                            [&](const std::string& oid) { return read.contains(oid); }))
      refuse(pair,
             target.name + " is also read as SOURCE's side, which would change under the repair");
  }
}

void check_changes(Connection& connection, const TablePair& pair, const Tally& wanted,
                   const RepairOptions& options) {
  if (wanted.total() == 0) return;
  check_published(pair, wanted);
  check_origin_filter(connection, pair);
  check_replica_triggers(connection, pair, options.trusted_triggers);
  const auto& [source, target] = pair.tables;
  if (wanted.kinds[kMissing] > 0 && target.includes_heirs()) {
    refuse(pair,
           "other tables inherit from it in TARGET than in SOURCE, so there is no telling where a "
           "missing row belongs\nHINT: Repair the inheriting tables by name, or insert the rows "
           "that hellpk diff lists.");
  }
  if (wanted.total() == wanted.kinds[kExtra]) return;
  if (pair.is_keyless() && wanted.kinds[kExtra] > 0 &&
      target.columns.size() < target.definition.size()) {
    refuse(pair,
           "it has no key, so a changed row is deleted and inserted, and the columns that are left "
           "out would lose their values\nHINT: Name a key with --key.");
  }
  for (size_t i = 0; i < source.columns.size(); ++i) {
    if (source.columns[i].type.layout() == target.columns[i].type.layout()) continue;
    refuse(pair, "the fields of column " + source.columns[i].quoted +
                     " are in another order in TARGET\nHINT: Leave it out with --exclude-columns.");
  }
}

void check_row(const TablePair& pair, const Difference& difference, const Both<Row>& rows) {
  for (const Side side : kSides) {
    if (!rows[side].exists || rows[side].selected) continue;
    refuse(pair, fill("row {key} exists in {side}, but does not pass --where there",
                      {{"key", display(difference.key)}, {"side", label_of(side)}}));
  }
  check_found(pair, difference, rows);
}

}  // namespace hellpk::cli

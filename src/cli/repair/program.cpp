#include "cli/repair/program.h"

#include <algorithm>

#include "cli/base/text.h"
#include "cli/repair/locks.h"
#include "cli/repair/workarounds.h"

namespace hellpk::cli {
namespace {

// The ledger starts from the server's counts of this transaction's writes, less the planned ones,
// and ends by adding the counts again: any table that does not come to zero was changed by a
// cascade, a trigger or a rule. A row that moves between partitions counts as one update. The
// counts miss what TRUNCATE, DROP and ALTER remove, and writes to foreign tables: the transaction's
// locks give those away.
//
// Triggers, checks and indexes expect the usual search path, on which others can create. So only
// the statements that touch the tables run under it, pg_catalog comes first in it, and they call
// nothing unqualified but with exactly the declared types.
constexpr const char* kProgram = R"(
DECLARE
  culprit pg_catalog.text;
  row_count bigint;
  usual_path pg_catalog.text;
BEGIN
{refusal}  SET LOCAL search_path TO DEFAULT;
  usual_path := pg_catalog.current_setting('search_path');
  SET LOCAL search_path = pg_catalog, pg_temp;
  IF usual_path ~* 'pg_catalog' THEN usual_path := 'pg_catalog, ' || usual_path; END IF;
  IF current_setting('session_replication_role') = 'replica' THEN
    RAISE 'session_replication_role is "replica", so foreign keys would go unchecked';
  ELSIF NOT current_setting('track_counts')::boolean THEN
    RAISE 'track_counts is off, so changes by cascades and triggers would go unnoticed';
  END IF;
{complete}  {lock};
  CREATE TEMP TABLE hellpk_ledger (relation oid, touched bigint, gained bigint) ON COMMIT DROP;
  CREATE TEMP TABLE hellpk_files ON COMMIT DROP AS
    SELECT oid AS relation, relnamespace, relname, relkind, relfilenode FROM pg_class
    WHERE relkind IN ('r', 'p', 'f', 'm', 'v', 'S') AND relpersistence <> 't'
      AND relnamespace <> 'pg_catalog'::regnamespace;
  PERFORM set_config('search_path', usual_path, true);

  -- The rows are still as they were compared.
{before}
  -- Triggers and checks get the settings of an ordinary session.
  SET LOCAL TimeZone TO DEFAULT;
  SET LOCAL DateStyle TO DEFAULT;
  SET LOCAL IntervalStyle TO DEFAULT;
  SET LOCAL extra_float_digits TO DEFAULT;
  SET LOCAL bytea_output TO DEFAULT;
  SET LOCAL lc_monetary TO DEFAULT;
{changes}
  SET CONSTRAINTS ALL IMMEDIATE;
{undo}
  -- They now match SOURCE. A digest may go by a value's text.
{pinned}  PERFORM set_config('search_path', usual_path, true);
{after}
  -- No other row has changed.
  SET LOCAL search_path = pg_catalog, pg_temp;
  {count_up};
{heirs}  SELECT string_agg(root::text, ', ') INTO culprit FROM (
    SELECT coalesce(pg_partition_root(relation), relation) AS root FROM pg_temp.hellpk_ledger
    GROUP BY root HAVING sum(touched) <> 0 OR sum(gained) <> 0) unbalanced;
  IF culprit IS NOT NULL THEN
    RAISE 'a cascade or trigger would change other rows, in %', culprit USING HINT =
      {cascade_hint};
  END IF;
  SELECT string_agg(DISTINCT format('%s.%I', relnamespace::regnamespace, relname), ', ') INTO culprit
  FROM pg_temp.hellpk_files JOIN pg_locks USING (relation)
  WHERE pid = pg_backend_pid() AND CASE mode
    WHEN 'AccessExclusiveLock' THEN pg_relation_filenode(relation) IS DISTINCT FROM nullif(relfilenode, 0)
      OR NOT ARRAY(SELECT pg_partition_ancestors(relation) UNION SELECT relation) && {altered}::regclass[]
    WHEN 'RowExclusiveLock' THEN relkind = 'f' AND relation <> ALL ({foreign_parts}::regclass[]) END;
  IF culprit IS NOT NULL THEN
    RAISE 'a trigger or rule would truncate, drop, alter or write to %', culprit USING HINT =
      {trigger_hint};
  END IF;
END
)";

constexpr const char* kRefusal =
    R"(  RAISE 'this script is only for reading: replication may have changed these rows since'
    USING HINT = 'Run hellpk repair --apply, which checks them under a lock.';
)";

constexpr const char* kComplete = R"(  IF (SELECT count(*) FROM {list}) <> {count} THEN
    RAISE 'some of the changes to % could not be listed', {table};
  END IF;
)";

constexpr const char* kCountHeirsWithParent =
    R"(  UPDATE pg_temp.hellpk_ledger SET relation = {parent} WHERE relation = ANY ({heirs}::regclass[]);
)";

// Only plain tables count, so the stores of fingerprint trees, which follow every write, do not.
constexpr const char* kCount = R"(INSERT INTO pg_temp.hellpk_ledger
    SELECT relid, {sign}(n_tup_upd + n_tup_del), {sign}(n_tup_ins - n_tup_del)
    FROM pg_stat_xact_all_tables s JOIN pg_class c ON c.oid = relid
    WHERE relkind = 'r' AND relpersistence <> 't'
      AND (schemaname <> 'pg_catalog' OR starts_with(s.relname, 'pg_largeobject')))";

constexpr const char* kCheck = R"(  {query} LIMIT 1 INTO culprit;
  IF FOUND THEN
    RAISE {message}, culprit, {table}
      USING HINT = {hint};
  END IF;
)";

// One statement, because foreign keys are checked, and cascades run, when a statement ends. By then
// a deleted row's children are gone or have new parents, even where tables refer to each other.
constexpr const char* kChanges = R"(  SET LOCAL search_path = pg_catalog, pg_temp;
  {count_down};
  INSERT INTO pg_temp.hellpk_ledger VALUES {planned};
  PERFORM set_config('search_path', usual_path, true);
{parking}  WITH
{statements}
  SELECT pg_catalog.count(*) INTO row_count FROM ({in_order}) changed;
)";

// Parked values may break a check, so they are the last resort.
constexpr const char* kTwoAttempts = R"(  FOR attempt IN 1..2 LOOP BEGIN
{changes}  EXIT;
  EXCEPTION WHEN unique_violation THEN
    IF attempt = 2 THEN RAISE; END IF;
  END; END LOOP;
)";

constexpr const char* kPark = R"(    {statement};
    GET DIAGNOSTICS row_count = ROW_COUNT;
    INSERT INTO pg_temp.hellpk_ledger VALUES ({relation}, -row_count, 0);
)";

std::string as_statement(const std::string& body) {
  std::string tag = "$repair$";
  while (body.find(tag) != std::string::npos) tag.insert(1, "_");
  return "\nDO " + tag + body + tag + ";\n";
}

std::string relation(const TableChanges& changes) {
  return quote_literal(changes.table().name) + "::regclass";
}

std::string check(const TableChanges& changes, const std::string& query, const char* message,
                  const std::string& hint) {
  return fill(kCheck, {{"query", query},
                       {"message", quote_literal(message)},
                       {"table", quote_literal(changes.table().name)},
                       {"hint", quote_literal(hint)}});
}

std::string checks(const std::vector<TableChanges*>& tables, const char* moment,
                   const char* message, const std::string& hint) {
  std::string out;
  for (const TableChanges* changes : tables)
    out += check(*changes, changes->first_unlike(moment), message, hint);
  return out;
}

std::string changes_block(Connection& target, const std::vector<TableChanges*>& tables) {
  std::string parking;
  std::vector<std::string> planned;
  for (TableChanges* changes : tables) {
    for (const std::string& statement : parking_statements(target, *changes)) {
      parking += fill(kPark, {{"statement", statement}, {"relation", relation(*changes)}});
    }
    const auto& kinds = changes->tally().kinds;
    planned.push_back(fill("({relation}, {touched}, {gained})",
                           {{"relation", relation(*changes)},
                            {"touched", std::to_string(-kinds[kChanged] - kinds[kExtra])},
                            {"gained", std::to_string(kinds[kExtra] - kinds[kMissing])}}));
  }

  // Deletes free unique values for updates, and updates for inserts.
  std::vector<std::string> statements;
  std::vector<std::string> in_order;
  for (const Kind kind : {kExtra, kChanged, kMissing}) {
    std::vector<TableChanges*> order = tables;
    if (kind == kExtra) std::ranges::reverse(order);
    for (const TableChanges* changes : order) {
      if (changes->tally().kinds[kind] == 0) continue;
      const std::string step = "step_" + std::to_string(statements.size() + 1);
      statements.push_back("    " + step + " AS (" + changes->statement(kind) + " RETURNING 1)");
      in_order.push_back("TABLE " + step);
    }
  }

  const std::string block =
      fill(kChanges,
           {{"count_down", fill(kCount, {{"sign", "-"}})},
            {"planned", join(planned)},
            {"parking", parking.empty() ? "" : "  IF attempt = 2 THEN\n" + parking + "  END IF;\n"},
            {"statements", join(statements, ",\n")},
            {"in_order", join(in_order, " UNION ALL ")}});
  return parking.empty() ? block : fill(kTwoAttempts, {{"changes", block}});
}

}  // namespace

std::string repair_program(Connection& target, ChangedTables& tables, bool disable_triggers,
                           bool only_for_reading) {
  const std::vector<TableChanges*> ordered = in_foreign_key_order(target, tables);
  TemporaryAlterations alterations;
  std::string complete;
  std::string heirs;
  std::string none_foreign;  // is checked twice: only the insert tells where a new row goes
  std::vector<std::string> all_foreign_parts;
  std::vector<std::string> names;
  for (const TableChanges* changes : ordered) {
    const Table& table = changes->table();
    names.push_back(table.rows());
    require_checked_constraints(target, table);
    complete += fill(kComplete, {{"list", changes->list()},
                                 {"count", std::to_string(changes->entry_count())},
                                 {"table", quote_literal(table.name)}});
    if (table.includes_heirs()) {
      heirs += fill(kCountHeirsWithParent, {{"parent", relation(*changes)},
                                            {"heirs", quote_literal(array_text(table.heirs))}});
    }
    if (const auto parts = foreign_parts(target, table); !parts.empty()) {
      none_foreign +=
          check(*changes, changes->first_in(parts),
                "row % of % belongs in a foreign table, where a repair can neither "
                "keep other writers out nor see what else it changes",
                "Repair that table on its own server, or leave its rows out with --where.");
      std::ranges::copy(parts, std::back_inserter(all_foreign_parts));
    }
    alterations.add(target, *changes, disable_triggers);
  }
  names.insert(names.begin(), alterations.roots.begin(), alterations.roots.end());
  const std::string trigger_hint =
      alterations.leave_ordinary_triggers
          ? "Pass --disable-triggers to keep ordinary triggers from firing."
          : "Rules, constraint triggers and ALWAYS triggers have to be disabled by hand.";
  return as_statement(fill(
      kProgram,
      {{"refusal", only_for_reading ? kRefusal : ""},
       {"complete", complete},
       {"lock", lock_statement(names, kExcludeWriters)},
       {"heirs", heirs},
       {"before",
        none_foreign + checks(ordered, "before", "row % of % has changed since it was compared",
                              "Run hellpk repair again.")},
       {"changes", alterations.make + changes_block(target, ordered)},
       {"undo", alterations.undo},
       {"pinned", pinned_settings("  SET LOCAL")},
       {"after",
        none_foreign + checks(ordered, "after", "row % of % would still differ after the repair",
                              "A trigger, a generated column or a narrower type changes it. Leave "
                              "the column out with --exclude-columns. " +
                                  trigger_hint)},
       {"cascade_hint",
        quote_literal("Repair the tables that refer to these in the same run. " + trigger_hint)},
       {"trigger_hint", quote_literal(trigger_hint)},
       {"foreign_parts", quote_literal(array_text(all_foreign_parts))},
       {"altered", quote_literal(array_text(alterations.exclusively_locked))},
       {"count_up", fill(kCount, {{"sign", ""}})}}));
}

std::string refusal_to_run() { return as_statement(std::string(" BEGIN\n") + kRefusal + "END "); }

}  // namespace hellpk::cli

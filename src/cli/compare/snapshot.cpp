#include "cli/compare/snapshot.h"

#include "cli/base/console.h"
#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// The catalogs show what the snapshot sees, and functions such as pg_relation_filenode() the
// present. So does a row type, of which a row of NULLs has a comma between any two columns.
constexpr const char* kIsSameTable =
    "pg_catalog.to_regclass({name})::oid OPERATOR(pg_catalog.=) {oid}";
constexpr const char* kHasNoNewColumn =
    "ROW((NULL::{type}).*)::text OPERATOR(pg_catalog.=) '({commas})'";

// A query's names mean the present columns, though it reads the old rows. A column that has taken
// the name of another would seem to hold NULL.
constexpr const char* kPresentName = R"((pg_catalog.pg_identify_object_as_address(
  'pg_catalog.pg_class'::regclass::oid, attrelid, attnum::int4)).object_names[3])";

// Whatever has altered a table since the snapshot has left an xmax in the rows that the snapshot
// sees. So has an attempt that was rolled back.
constexpr const char* kChangedTablesQuery = R"(
  SELECT oid FROM unnest($1::oid[], $2::text[], $3::text[]) AS described (oid, name, definition)
  WHERE (to_regclass(name)::oid = oid
         AND (SELECT xmax = '0' FROM pg_class c WHERE c.oid = described.oid)
         AND definition::text[] = ARRAY(
           SELECT CASE WHEN xmax = '0' THEN concat(attnum, ' ', atttypid, ' ', attname) END
           FROM pg_attribute WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
        ) IS NOT TRUE
  UNION ALL
  SELECT inhparent FROM pg_inherits WHERE inhparent = ANY ($1::oid[]))";

constexpr const char* kCheck = R"(
  SET LOCAL search_path = pg_catalog, pg_temp;
  SELECT CASE
    WHEN ({is_same_table}) IS NOT TRUE THEN 'replaced'
    WHEN NOT ({has_no_new_column}) OR {has_new_heir} OR {definition}::text[] <> ARRAY(
           SELECT CASE WHEN {present_name} = attname::text THEN concat(attnum, ' ', atttypid, ' ', attname) END
           FROM pg_attribute WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
      THEN 'altered'
    WHEN {has_detaching_partition} THEN 'detaching'
    WHEN EXISTS (SELECT FROM pg_class WHERE oid = ANY (locked) AND relkind IN ('r', 'm')
                   AND relfilenode <> 0 AND relfilenode <> pg_relation_filenode(oid))
         OR {has_moved_member} OR {has_split_default} THEN 'rewritten' END
  FROM (SELECT {locked} OFFSET 0) now (locked))";

// A first heir sets the flag, which leaves an xmax in the row that the snapshot sees.
constexpr const char* kMayHaveHeir = R"(
  SELECT relhassubclass OR xmax OPERATOR(pg_catalog.<>) '0'::xid FROM pg_catalog.pg_class
  WHERE oid OPERATOR(pg_catalog.=) {oid})";

constexpr const char* kHasNewHeir = R"(EXISTS (
  SELECT FROM pg_inherits JOIN pg_class ON oid = inhrelid
  WHERE inhparent = {oid} AND relpersistence <> 't' AND inhrelid <> ALL ({known}::oid[])))";

// A query reads the present partitions and heirs. One that joined since the snapshot brings the
// rows that it had before, and one that left takes its rows along. No function lists the present
// heirs, but leaving deletes a row of pg_inherits, and joining updates the newcomer's columns. So
// this looks for such rows that a transaction has committed to superseding.
constexpr const char* kHasMovedMember = R"(EXISTS (
  SELECT FROM (SELECT i.xmax FROM pg_inherits i JOIN pg_class ON oid = inhrelid
               WHERE inhparent = ANY (locked) AND inhparent <> {read_alone}
                 AND relkind IN ('r', 'p', 'f') AND relpersistence <> 't'
               UNION ALL
               SELECT xmax FROM pg_attribute WHERE attrelid = ANY (locked) AND attrelid <> {oid}
              ) superseded (writer), pg_snapshot_xmin(pg_current_snapshot()) AS oldest
  WHERE CASE WHEN age(writer) <= age(oldest::xid) THEN 'committed' = pg_xact_status(
               (oldest::text::int8 + age(oldest::xid) - age(writer))::text::xid8) END))";

// To the snapshot, the rows of a new partition may still lie in the default one, which a condition
// may now prune.
constexpr const char* kHasSplitDefault = R"(EXISTS (
  SELECT FROM pg_partition_tree({oid}) JOIN pg_partitioned_table ON partrelid = parentrelid
  WHERE level > 0 AND partdefid <> 0 AND NOT EXISTS (SELECT FROM pg_class WHERE oid = relid)))";

// Queries on the parent leave it out, though it is still a partition. 13 has no such column.
constexpr const char* kHasDetachingPartition = R"(EXISTS (
  SELECT FROM pg_inherits i
  WHERE inhparent = ANY (locked) AND inhparent = ANY ({members}::oid[] || {sources}::oid[])
    AND to_jsonb(i) ->> 'inhdetachpending' = 'true'))";

constexpr const char* kLockedRelations =
    "ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND relation IS NOT NULL)";

std::string about(const Table& table, std::string_view pattern) {
  return fill(pattern,
              {{"name", quote_literal(table.name)},
               {"oid", quote_literal(table.oid) + "::oid"},
               {"type", table.name},
               {"commas", std::string(std::max<size_t>(table.definition.size(), 1) - 1, ',')}});
}

// Whether reading it takes no lock but its own, as long as it gains no heir.
bool locks_only_itself(const TablePair& pair, Side side) {
  const Table& table = pair.tables[side];
  return !pair.where && (table.kind == 'm' || (table.kind == 'r' && table.descendants.empty()));
}

// Without `is_thorough` it looks at no other table.
std::string check_script(const TablePair& pair, Side side, bool is_thorough) {
  const Table& table = pair.tables[side];
  const std::string oid = about(table, "{oid}");
  std::vector<std::string> known;
  for (const auto& descendant : table.descendants) known.push_back(descendant.first);
  const auto test = [&](bool applies, const char* pattern) {
    return !is_thorough || !applies
               ? "false"
               : fill(pattern, {{"oid", oid},
                                {"read_alone", table.stands_alone() ? oid : "0"},
                                {"known", quote_literal(array_text(known))},
                                {"members", quote_literal(array_text(table.members))},
                                {"sources", quote_literal(array_text(table.sources))}});
  };
  return fill(kCheck, {{"is_same_table", about(table, kIsSameTable)},
                       {"oid", oid},
                       {"definition", quote_literal(array_text(table.definition))},
                       {"present_name", kPresentName},
                       {"has_no_new_column", about(table, kHasNoNewColumn)},
                       // Where heirs are read with the table, so is a new one.
                       {"has_new_heir", test(table.stands_alone(), kHasNewHeir)},
                       {"has_detaching_partition", test(true, kHasDetachingPartition)},
                       {"has_moved_member", test(true, kHasMovedMember)},
                       {"has_split_default",
                        test(table.kind == 'p' && pair.compared_rows(side), kHasSplitDefault)},
                       {"locked", is_thorough ? kLockedRelations : "ARRAY[" + oid + ']'}});
}

void require_unchanged(const Connection& connection, const Table& table, const Result& change) {
  if (change.is_null(0, 0)) return;
  const std::string subject = connection.label() + ": table " + table.name;
  const std::string rest = " meanwhile\nHINT: Run the command again.";
  if (change.view(0, 0) == "detaching") {
    throw DatabaseError(subject +
                        " has a partition that is pending detach, whose rows it hides\nHINT: Run "
                        "ALTER TABLE ... DETACH PARTITION ... FINALIZE there.");
  }
  if (change.view(0, 0) == "rewritten")
    throw Rewritten(subject + " was truncated, rewritten or restructured" + rest);
  throw DatabaseError(subject + " was " + change.text(0, 0) + rest);
}

// Unlike a query, LOCK takes no snapshot. It is only for tables.
bool takes_lock_statement(const Table& table) { return table.kind == 'r' || table.kind == 'p'; }

std::string lock_statement(const Table& table) {
  return "LOCK " + table.rows() + " IN ACCESS SHARE MODE;";
}

}  // namespace

void begin_reading(const Databases& databases, const Both<std::string>& exported) {
  for (const Side side : kSides) {
    databases[side].defer("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
    if (!exported[side].empty())
      databases[side].execute("SET TRANSACTION SNAPSHOT " + quote_literal(exported[side]));
  }
}

void end_reading(const Databases& databases) { databases.execute("COMMIT"); }

void lock_tables(const Databases& databases, const std::vector<const TablePair*>& pairs) {
  set_activity("waiting for locks");
  on_both_sides([&](Side side) {
    std::string script;
    for (const TablePair* pair : pairs) {
      if (takes_lock_statement(pair->tables[side])) script += lock_statement(pair->tables[side]);
    }
    return databases[side].execute(script);
  });
}

void keep_locks(const Databases& databases) {
  for (const Side side : kSides) databases[side].defer("SAVEPOINT reading");
}

void release_locks(const Databases& databases) { databases.execute(kReleaseLocks); }

void lock_for_reading(const Databases& databases, const TablePair& pair, bool may_wait) {
  set_activity("waiting for locks on " + pair.name());
  const Patience::Duration limit = may_wait ? databases.patience().limit() : Patience::Duration(1);
  const std::string start =
      kReleaseLocks + ("SET LOCAL lock_timeout = " + std::to_string(limit.count()) + ';');
  const Stopwatch stopwatch(databases.patience());
  on_both_sides([&](Side side) {
    Connection& connection = databases[side];
    const Table& table = pair.tables[side];
    std::string lock = start + lock_statement(table);
    if (!takes_lock_statement(table)) {
      connection.execute(start);
      set_search_path(connection, pair);
      lock = "SELECT FROM " + table.rows() + " LIMIT 0;";
    }
    lock += check_script(pair, side, /*is_thorough=*/!locks_only_itself(pair, side));
    require_unchanged(connection, table, connection.execute(lock));
    set_search_path(connection, pair);
    return true;
  });
}

void check_after_reading(const Databases& databases, const TablePair& pair) {
  on_both_sides([&](Side side) {
    Connection& connection = databases[side];
    const Table& table = pair.tables[side];
    if (!locks_only_itself(pair, side) ||
        connection.query(about(table, kMayHaveHeir)).boolean(0, 0))
      require_unchanged(connection, table,
                        connection.execute(check_script(pair, side, /*is_thorough=*/true)));
    return true;
  });
}

Query changed_tables_query(const std::vector<const Table*>& tables) {
  std::vector<std::string> oids;
  std::vector<std::string> names;
  std::vector<std::string> definitions;
  for (const Table* table : tables) {
    oids.push_back(table->oid);
    names.push_back(table->name);
    definitions.push_back(array_text(table->definition));
  }
  return {.sql = kChangedTablesQuery,
          .parameters = {array_text(oids), array_text(names), array_text(definitions)},
          .may_fail = true};
}

}  // namespace hellpk::cli

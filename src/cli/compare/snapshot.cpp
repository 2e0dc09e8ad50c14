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

constexpr const char* kChangedTablesQuery = R"(
  SELECT oid FROM unnest($1::oid[], $2::text[], $3::oid[]) AS described (oid, name, file)
  WHERE (to_regclass(name)::oid = oid AND pg_relation_filenode(oid) = file) IS NOT TRUE
  UNION ALL
  SELECT attrelid FROM unnest($4::oid[], $5::int2[], $6::text[]) AS described (attrelid, attnum, attname)
  WHERE {present_name} IS DISTINCT FROM attname)";

// A member that is no longer locked with its parent has been dropped or detached.
constexpr const char* kCheck = R"(
  SET LOCAL search_path = pg_catalog, pg_temp;
  SELECT CASE
    WHEN ({is_same_table}) IS NOT TRUE THEN 'replaced'
    WHEN ARRAY(SELECT concat(attnum, ' ', atttypid, ' ', attname) FROM pg_attribute
               WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
         <> {definition}::text[] OR {has_new_heir} THEN 'altered'
    WHEN NOT ({has_no_new_column}) OR EXISTS (
           SELECT FROM pg_attribute WHERE attrelid = {oid}
             AND CASE WHEN attnum > 0 AND NOT attisdropped THEN {present_name} IS DISTINCT FROM attname::text END)
      THEN 'altered'
    WHEN {has_detaching_partition} THEN 'detaching'
    WHEN EXISTS (SELECT FROM pg_class WHERE oid = ANY (locked) AND relkind IN ('r', 'm')
                   AND relfilenode <> 0 AND relfilenode <> pg_relation_filenode(oid))
         OR {has_lost_member} OR {has_gained_partition} THEN 'rewritten' END
  FROM (SELECT {locked} OFFSET 0) now (locked))";

constexpr const char* kHasNewHeir = R"(EXISTS (
  SELECT FROM pg_inherits JOIN pg_class ON oid = inhrelid
  WHERE inhparent = {oid} AND relpersistence <> 't' AND inhrelid <> ALL ({known}::oid[])))";

constexpr const char* kHasLostMember = R"(EXISTS (
  SELECT FROM pg_inherits JOIN pg_class ON oid = inhrelid
  WHERE inhparent = ANY (locked) AND inhparent = ANY ({members}::oid[]) AND relpersistence <> 't'
    AND inhrelid <> ALL (locked)))";

// To the snapshot, a table that was attached since holds the rows that it had before.
constexpr const char* kHasGainedPartition = R"(EXISTS (
  SELECT FROM pg_partition_tree({oid})
  WHERE level > 0 AND (SELECT true FROM pg_class WHERE oid = relid)
    AND (SELECT true FROM pg_inherits WHERE inhrelid = relid AND inhparent = parentrelid) IS NULL))";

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

std::string check_script(const TablePair& pair, Side side) {
  const Table& table = pair.tables[side];
  const std::string oid = about(table, "{oid}");
  std::vector<std::string> known;
  for (const auto& descendant : table.descendants) known.push_back(descendant.first);
  const bool has_members = table.members.size() > 1;
  const bool locks_others = has_members || table.kind == 'p' || table.kind == 'v' || pair.where;
  return fill(
      kCheck,
      {{"is_same_table", about(table, kIsSameTable)},
       {"oid", oid},
       {"definition", quote_literal(array_text(table.definition))},
       // Unless the heirs are left out, a new one is read with the table.
       {"has_new_heir",
        !table.without_heirs
            ? "false"
            : fill(kHasNewHeir, {{"oid", oid}, {"known", quote_literal(array_text(known))}})},
       {"present_name", kPresentName},
       {"has_gained_partition", table.kind == 'p' ? about(table, kHasGainedPartition) : "false"},
       {"has_detaching_partition",
        !locks_others ? "false"
                      : fill(kHasDetachingPartition,
                             {{"members", quote_literal(array_text(table.members))},
                              {"sources", quote_literal(array_text(table.sources))}})},
       {"has_no_new_column", about(table, kHasNoNewColumn)},
       {"has_lost_member",
        !has_members
            ? "false"
            : fill(kHasLostMember, {{"members", quote_literal(array_text(table.members))}})},
       {"locked", locks_others ? kLockedRelations : "ARRAY[" + oid + ']'}});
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
    throw Rewritten(subject + " was truncated or rewritten" + rest);
  throw DatabaseError(subject + " was " + change.text(0, 0) + rest);
}

// Unlike a query, LOCK takes no snapshot. It is only for tables.
bool takes_lock_statement(const Table& table) { return table.kind == 'r' || table.kind == 'p'; }

std::string lock_statement(const Table& table) {
  return "LOCK " + table.rows() + " IN ACCESS SHARE MODE;";
}

}  // namespace

void begin_reading(const Databases& databases, const Both<std::string>& exported) {
  on_both_sides([&](Side side) {
    return databases[side].execute(
        "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;" +
        (exported[side].empty() ? ""
                                : "SET TRANSACTION SNAPSHOT " + quote_literal(exported[side])));
  });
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

void keep_locks(const Databases& databases) { databases.execute("SAVEPOINT reading"); }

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
    require_unchanged(connection, table, connection.execute(lock + check_script(pair, side)));
    set_search_path(connection, pair);
    return true;
  });
}

void check_locked_tables(const Databases& databases, const TablePair& pair) {
  on_both_sides([&](Side side) {
    require_unchanged(databases[side], pair.tables[side],
                      databases[side].execute(check_script(pair, side)));
    return true;
  });
}

std::string has_no_new_column(const Table& table) { return about(table, kHasNoNewColumn); }

Query changed_tables_query(const std::vector<const Table*>& tables) {
  std::array<std::vector<std::string>, 6> lists;
  auto& [oids, names, files, column_tables, column_numbers, column_names] = lists;
  for (const Table* table : tables) {
    oids.push_back(table->oid);
    names.push_back(table->name);
    files.push_back(table->file_number);
    for (const Column& column : table->columns) {
      column_tables.push_back(table->oid);
      column_numbers.push_back(column.number);
      column_names.push_back(column.name);
    }
  }
  Query query{.sql = fill(kChangedTablesQuery, {{"present_name", kPresentName}}), .may_fail = true};
  std::ranges::transform(lists, std::back_inserter(query.parameters), array_text);
  return query;
}

}  // namespace hellpk::cli

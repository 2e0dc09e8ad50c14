#include "cli/repair/workarounds.h"

#include <algorithm>
#include <cassert>
#include <map>
#include <span>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

constexpr const char* kReferencedQuery = R"(
  SELECT DISTINCT confrelid FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY ($1::oid[]))";

// The columns of each unique index that is checked row by row. Those in an expression are known
// only as dependencies.
constexpr const char* kUniqueColumnsQuery = R"(
  SELECT indexrelid, attname,
         NOT (attnotnull OR typnotnull OR to_jsonb(pg_index) @> '{"indnullsnotdistinct": true}'),
         typcategory,
         EXISTS (SELECT FROM pg_constraint
                 WHERE contype = 'f' AND conrelid = indrelid AND attnum = ANY (conkey)),
         EXISTS (SELECT FROM pg_constraint
                 WHERE contype = 'f' AND confrelid = indrelid AND attnum = ANY (confkey))
  FROM pg_index JOIN pg_attribute ON attrelid = indrelid JOIN pg_type t ON t.oid = atttypid
  WHERE indrelid = ANY ($1::oid[]) AND indisunique AND indimmediate
    AND (attnum = ANY ((indkey::int2[])[:indnkeyatts - 1])
         OR indexprs IS NOT NULL AND EXISTS (
              SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid
                                      AND refobjid = indrelid AND refobjsubid = attnum))
  ORDER BY indexrelid, attnum DESC)";

// The triggers that replication would not fire. Constraints stay, and so do the extension's own.
constexpr const char* kTriggersQuery = R"(
  SELECT tgrelid::regclass, quote_ident(tgname), pg_has_role(relowner, 'USAGE')
  FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
  WHERE tgrelid = ANY ($1::oid[])
    AND tgenabled = 'O' AND NOT tgisinternal AND tgconstraint = 0
    AND tgfoid NOT IN {own_functions}
  ORDER BY tgrelid, tgname)";

// Foreign keys and deferrable unique constraints are checked by such triggers.
constexpr const char* kUncheckedQuery = R"(
  SELECT quote_ident(conname), tgrelid::regclass
  FROM pg_trigger JOIN pg_constraint c ON c.oid = tgconstraint
  WHERE tgrelid = ANY ($1::oid[]) AND tgisinternal AND tgenabled IN ('D', 'R') LIMIT 1)";

// Safe under any search path.
constexpr const char* kRootQuery = R"(
  SELECT identity FROM pg_catalog.pg_identify_object(
    'pg_catalog.pg_class'::regclass::oid, pg_catalog.pg_partition_root($1::regclass)::oid, 0))";

constexpr const char* kForeignPartsQuery =
    "SELECT ftrelid::regclass FROM pg_foreign_table WHERE ftrelid = ANY ($1::oid[]) ORDER BY 1";

// An expression for a value that no row has or is about to have; empty if there is none.
std::string unused_value(const TableChanges& changes, const Column& column, char category) {
  const std::string greatest = fill(
      "(SELECT pg_catalog.max(u.{column}) FROM (SELECT o.{column} FROM {table} o UNION ALL "
      "SELECT l.{column} FROM {list} l) u)",
      {{"column", column.quoted}, {"table", changes.table().rows()}, {"list", changes.entries()}});
  if (category == 'N') return greatest + " OPERATOR(pg_catalog.+) s.hellpk_n::" + column.type.name;
  if (column.type.scalar == "date" || column.type.scalar.starts_with("timestamp")) {
    return category == 'D'
               ? greatest + " OPERATOR(pg_catalog.+) (s.hellpk_n::float8 * interval '1 day')"
               : "";
  }
  // A prefix keeps the look of the value, for checks. The cast cuts it to length.
  if (category == 'S')
    return "(s.hellpk_n::text || 'hellpk'::text || t." + column.quoted +
           "::text)::" + column.declared_type;
  if (column.type.scalar == "uuid") return "pg_catalog.gen_random_uuid()";
  if (column.type.scalar == "hellpk") return "pg_catalog.gen_random_uuid()::" + column.type.name;
  if (column.type.scalar == "bytea") return "pg_catalog.uuid_send(pg_catalog.gen_random_uuid())";
  return "";
}

struct UniqueIndex {
  std::vector<size_t> updated_columns;
  size_t parked_column = 0;
  std::string parked_value;

  bool operator==(const UniqueIndex&) const = default;
};

}  // namespace

std::vector<TableChanges*> in_foreign_key_order(Connection& target, ChangedTables& tables) {
  std::map<std::string, TableChanges*> unvisited;
  for (TableChanges& changes : tables) unvisited[changes.table().oid] = &changes;
  std::vector<TableChanges*> ordered;
  const std::function<void(const std::string&)> visit = [&](const std::string& oid) {
    const auto entry = unvisited.extract(oid);
    if (!entry) return;
    const std::string relatives = array_text(entry.mapped()->table().relatives());
    std::ranges::for_each(target.query(kReferencedQuery, {relatives}).column(0), visit);
    ordered.push_back(entry.mapped());
  };
  for (const TableChanges& changes : tables) visit(changes.table().oid);
  assert(ordered.size() == tables.size());  // Overlapping tables were removed.
  return ordered;
}

void require_checked_constraints(Connection& target, const Table& table) {
  const Result unchecked = target.query(kUncheckedQuery, {array_text(table.members)});
  if (unchecked.rows() == 0) return;
  target.fail(
      fill("constraint {name} would go unchecked, as its trigger is disabled on {table}\n"
           "HINT: Run ALTER TABLE {table} ENABLE TRIGGER ALL first.",
           {{"name", unchecked.view(0, 0)}, {"table", unchecked.view(0, 1)}}));
}

std::vector<std::string> foreign_parts(Connection& target, const Table& table) {
  if (table.members.size() == 1) return {};
  return target.query(kForeignPartsQuery, {array_text(table.members)}).column(0);
}

std::optional<std::string> root_of_identity(Connection& target, const TablePair& pair) {
  const Table& table = pair.tables[kTarget];
  if (table.ancestors.empty() || target.server_version() < 170000 ||
      std::ranges::none_of(std::span(table.columns).subspan(pair.key_size),
                           &Column::always_identity))
    return std::nullopt;
  return target.query(kRootQuery, {table.oid}).text(0, 0);
}

std::vector<std::string> parking_statements(Connection& target, TableChanges& changes) {
  const Table& table = changes.table();
  const Result parts = target.query(kUniqueColumnsQuery, {array_text(table.relatives())});
  std::map<std::string, UniqueIndex> indexes;
  for (int row = 0; row < parts.rows(); ++row) {
    const Column* column = table.find(parts.text(row, 1));
    if (!column) continue;
    const size_t position = column - table.columns.data();
    UniqueIndex& index = indexes[parts.text(row, 0)];
    if (changes.updates(position)) index.updated_columns.push_back(position);

    const bool nullable = parts.boolean(row, 2);
    const bool references = parts.boolean(row, 4);
    const bool referenced = parts.boolean(row, 5);
    if (!index.parked_value.empty() || position < changes.pair().key_size || column->generated ||
        referenced || (column->always_identity && !changes.updates(position))) {
      continue;
    }
    index.parked_column = position;
    if (nullable || !references) {
      index.parked_value =
          nullable ? "NULL" : unused_value(changes, *column, parts.view(row, 3)[0]);
    }
  }

  std::vector<UniqueIndex> done;  // Each partition has a copy of the index.
  std::vector<std::string> statements;
  for (const auto& [oid, index] : indexes) {
    if (index.updated_columns.empty() || index.parked_value.empty()) continue;
    if (std::ranges::find(done, index) != done.end()) continue;
    done.push_back(index);
    statements.push_back(
        changes.park(index.parked_column, index.parked_value, index.updated_columns));
  }
  return statements;
}

void TemporaryAlterations::add(Connection& target, const TableChanges& changes,
                               bool disable_triggers) {
  const Table& table = changes.table();
  const auto alter = [&](const std::string& head, const std::string& during,
                         const std::string& after) {
    make += "  ALTER TABLE " + head + during + ";\n";
    undo += "  ALTER TABLE " + head + after + ";\n";
  };
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (!table.columns[i].always_identity || !changes.updates(i)) continue;
    const std::optional<std::string> root = root_of_identity(target, changes.pair());
    alter(root.value_or(table.rows()) + " ALTER " + table.columns[i].quoted + " SET GENERATED ",
          "BY DEFAULT", "ALWAYS");
    exclusively_locked.push_back(root.value_or(table.name));
    if (root) roots.push_back(*root);
    std::ranges::copy(table.heirs, std::back_inserter(exclusively_locked));
  }

  const bool subscribed = !changes.pair().replicated.feeds.empty();
  const Result triggers = target.query(fill(kTriggersQuery, {{"own_functions", kOwnFunctions}}),
                                       {array_text(table.members)});
  for (int row = 0; row < triggers.rows(); ++row) {
    const bool owned = triggers.boolean(row, 2);
    const std::string trigger = " TRIGGER " + triggers.text(row, 1);
    if (disable_triggers || (subscribed && owned)) {
      alter("ONLY " + triggers.text(row, 0), " DISABLE" + trigger, " ENABLE" + trigger);
    } else {
      leave_ordinary_triggers = true;
    }
  }
}

}  // namespace hellpk::cli

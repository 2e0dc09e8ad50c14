#include "cli/catalog/table.h"

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// Each query takes the OIDs, and begins each row with one. None takes a lock on a table.
constexpr const char* kTablesQuery = R"(
  SELECT oid, format('%s.%I', relnamespace::regnamespace, relname), relkind,
         has_table_privilege(oid, 'SELECT'), row_security_active(oid),
         relpages, relfilenode,
         relhastriggers AND EXISTS (SELECT FROM pg_trigger
                                    WHERE tgrelid = c.oid AND tgfoid::regproc::text ~ '_hellpk_tree_log$'),
         (SELECT substring(condition FROM '(?i)^\s*where\M(.*)')
          FROM pg_extension, unnest(extconfig, extcondition) AS config (relation, condition)
          WHERE relation = c.oid LIMIT 1)
  FROM pg_class c WHERE oid = ANY ($1::oid[]))";

// Descendants (d), the tables that it is a partition of (a), and what a view reads (s). Other
// sessions' temporary heirs are invisible to a query.
constexpr const char* kRelativesQuery = R"(
  WITH RECURSIVE related (root, how, oid) AS (
    SELECT oid, how, oid FROM pg_class, unnest('{d,a,s}'::text[]) AS how
    WHERE oid = ANY ($1::oid[])
      AND CASE how WHEN 'd' THEN relhassubclass WHEN 'a' THEN relispartition ELSE relkind = 'v' END
    UNION
    SELECT root, how, next FROM related, LATERAL (
      SELECT inhrelid FROM pg_inherits WHERE inhparent = related.oid AND how <> 'a'
      UNION ALL SELECT inhparent FROM pg_inherits WHERE inhrelid = related.oid AND how = 'a'
      UNION ALL SELECT unnest(ARRAY(SELECT refobjid FROM pg_depend
                                    WHERE classid = 'pg_rewrite'::regclass AND objid = r.oid
                                      AND refclassid = 'pg_class'::regclass))
                FROM pg_rewrite r WHERE ev_class = related.oid AND ev_type = '1' AND how = 's'
      OFFSET 0) step (next))
  SELECT root, how, oid, format('%s.%I', relnamespace::regnamespace, relname), relpages,
         (SELECT nspname FROM pg_namespace n WHERE n.oid = relnamespace), relname,
         (SELECT min(inhparent) FROM pg_inherits WHERE inhrelid = oid), relkind
  FROM related JOIN pg_class USING (oid) WHERE oid <> root AND relpersistence <> 't')";

constexpr const char* kColumnsQuery = R"(
  SELECT attrelid, attname, quote_ident(attname), format_type(atttypid, atttypmod), atttypid,
         atttypmod, attgenerated, attidentity, attnum
  FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
  ORDER BY attrelid, attnum)";

// One row for each key column of each index, with the index that makes the best key first. An heir
// does not inherit the primary key, but has its columns, so its parents' keys follow its own.
// No call of a polymorphic operator is exact, so outside pg_catalog it could be overloaded.
constexpr const char* kIndexesQuery = R"(
  WITH RECURSIVE lineage (root, oid, depth) AS (
    SELECT oid, oid, 0 FROM unnest($1::oid[]) AS oid
    UNION ALL SELECT root, inhparent, depth + 1 FROM lineage JOIN pg_inherits ON inhrelid = oid),
  equality AS MATERIALIZED (
    SELECT c.oid AS class, (SELECT ARRAY[
             format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname),
             CASE WHEN oprnamespace <> 'pg_catalog'::regnamespace THEN format_type(oprleft, -1) END]
           FROM pg_operator o
           WHERE o.oid = (SELECT amopopr FROM pg_amop
                          WHERE (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                                = (opcfamily, opcintype, opcintype, 3))
             AND (oprnamespace = 'pg_catalog'::regnamespace
                  OR (SELECT typtype <> 'p' FROM pg_type t WHERE t.oid = opcintype))) AS operator
    FROM pg_opclass c WHERE opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree'))
  SELECT root, indexrelid, depth = 0, indisprimary OR indisreplident,
         indisunique AND indisvalid AND indpred IS NULL AND attnotnull, attname, operator[1], operator[2]
  FROM lineage JOIN pg_index ON indrelid = oid AND (depth = 0 OR indisprimary OR indisreplident)
  CROSS JOIN unnest(indclass::oid[]) WITH ORDINALITY AS indexed (class, position)
  LEFT JOIN equality USING (class)
  LEFT JOIN LATERAL (SELECT attname, attnotnull FROM pg_attribute
                     WHERE attrelid = indrelid AND attnum = indkey[position - 1] OFFSET 0) a ON true
  ORDER BY root, depth, NOT indisprimary, NOT indisreplident, indnkeyatts, indkey::int2[], indexrelid,
           position)";

}  // namespace

void Table::leave_out_heirs() {
  without_heirs = true;
  members = {oid};
}

std::vector<std::string> Table::leaves() const {
  std::vector<std::string> oids = members;
  std::erase_if(oids, [&](const std::string& member) {
    return (member == oid ? kind : descendants.at(member).kind) == 'p';
  });
  return oids;
}

std::vector<std::string> Table::relatives() const {
  std::vector<std::string> oids = members;
  oids.insert(oids.end(), ancestors.begin(), ancestors.end());
  oids.insert(oids.end(), sources.begin(), sources.end());
  return oids;
}

const Column* Table::find(const std::string& column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

Tables::Tables(Connection& connection, const std::vector<std::string>& oids)
    : connection_(connection) {
  const std::vector<std::string> list{array_text(oids)};
  const std::vector<Result> answers = connection.pipeline({{kTablesQuery, list},
                                                           {kRelativesQuery, list},
                                                           {kColumnsQuery, list},
                                                           {Types::kQuery, list},
                                                           {kIndexesQuery, list}});
  add_tables(answers[0]);
  add_relatives(answers[1]);
  add_columns(answers[2], Types(answers[3]));
  add_indexes(answers[4]);
}

const Table& Tables::at(const std::string& oid) const {
  if (problems_.contains(oid)) connection_.fail(problems_.at(oid));
  if (!tables_.contains(oid) || tables_.at(oid).oid.empty())
    connection_.fail("a table was dropped meanwhile");
  return tables_.at(oid);
}

void Tables::add_tables(const Result& answer) {
  for (int row = 0; row < answer.rows(); ++row) {
    Table& table = tables_[answer.text(row, 0)];
    table.oid = answer.view(row, 0);
    table.name = answer.view(row, 1);
    table.kind = answer.view(row, 2)[0];
    table.members = {table.oid};
    table.pages = table.largest_member_pages = std::max<int64_t>(answer.integer(row, 5), 0);
    table.file_number = answer.view(row, 6);
    table.has_tree = answer.boolean(row, 7);
    table.user_rows = answer.optional_text(row, 8);
    if (std::string_view("rpmvf").find(table.kind) == std::string_view::npos) {
      problems_[table.oid] = table.name + " is not a table or a view";
    } else if (!answer.boolean(row, 3)) {
      problems_[table.oid] = "permission denied for table " + table.name;
    } else if (answer.boolean(row, 4)) {
      problems_[table.oid] = "row security may hide rows of " + table.name +
                             "\nHINT: Connect as a role that has BYPASSRLS.";
    }
  }
}

void Tables::add_relatives(const Result& answer) {
  for (int row = 0; row < answer.rows(); ++row) {
    Table& table = tables_[answer.text(row, 0)];
    const std::string_view how = answer.view(row, 1);
    (how == "a"   ? table.ancestors
     : how == "s" ? table.sources
                  : table.members)
        .push_back(answer.text(row, 2));
    if (how != "d") continue;
    table.descendants[answer.text(row, 2)] = {answer.text(row, 3),
                                              {answer.text(row, 5), answer.text(row, 6)},
                                              answer.text(row, 7),
                                              answer.view(row, 8)[0]};
    if (table.kind != 'p') table.heirs.push_back(answer.text(row, 3));
    table.pages += std::max<int64_t>(answer.integer(row, 4), 0);
    table.largest_member_pages = std::max(table.largest_member_pages, answer.integer(row, 4));
  }
  for (auto& [oid, table] : tables_) std::ranges::sort(table.heirs);
}

void Tables::add_columns(const Result& answer, const Types& types) {
  for (int row = 0; row < answer.rows(); ++row) {
    Table& table = tables_[answer.text(row, 0)];
    std::optional<Type> type = types.find(answer.text(row, 4));
    if (!type) {
      problems_.emplace(table.oid, "table " + table.name + " was altered meanwhile");
      continue;
    }
    type->set_modifier(static_cast<int>(answer.integer(row, 5)));
    table.columns.push_back({.name = answer.text(row, 1),
                             .quoted = answer.text(row, 2),
                             .declared_type = answer.text(row, 3),
                             .type = std::move(*type),
                             .equality = "",
                             .operand_type = "",
                             .generated = !answer.view(row, 6).empty(),
                             .always_identity = answer.view(row, 7) == "a",
                             .number = answer.text(row, 8)});
    table.definition.push_back(
        join({answer.text(row, 8), answer.text(row, 4), answer.text(row, 1)}, " "));
  }
}

void Tables::add_indexes(const Result& answer) {
  for (int first = 0, row = 0; first < answer.rows(); first = row) {
    Table& table = tables_[answer.text(first, 0)];
    const bool is_own = answer.boolean(first, 2);
    std::vector<std::string> columns;
    bool is_unique = true;
    for (; row < answer.rows() && answer.view(row, 0) == answer.view(first, 0) &&
           answer.view(row, 1) == answer.view(first, 1);
         ++row) {
      columns.push_back(answer.text(row, 5));
      is_unique &= answer.boolean(row, 4);
      const auto column = std::ranges::find(table.columns, columns.back(), &Column::name);
      if (!is_own || column == table.columns.end() || !column->equality.empty()) continue;
      column->equality = answer.view(row, 6);
      column->operand_type = answer.view(row, 7);
    }
    if (answer.boolean(first, 3) && table.key.empty()) {
      table.key = columns;
    } else if (is_own && is_unique) {
      table.unique_keys.push_back(columns);
    }
  }
}

}  // namespace hellpk::cli

#include "cli/catalog/tables.h"

#include <iterator>
#include <sstream>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// Each query takes the OIDs, and begins each row with one. None takes a lock on a table. A new
// session spends far longer planning these than running them, so the first few are kept plain, and
// the others are sent only for the tables that need them.
constexpr const char* kTablesQuery = R"(
  SELECT oid, format('%s.%I', relnamespace::regnamespace, relname), relkind,
         has_table_privilege(oid, 'SELECT'), row_security_active(oid), relpages,
         ARRAY(SELECT tgfoid::regproc FROM pg_trigger WHERE tgrelid = c.oid AND relhastriggers),
         relhassubclass OR relispartition
  FROM pg_class c WHERE oid = ANY ($1::oid[]))";

constexpr const char* kColumnsQuery = R"(
  SELECT attrelid, attname, quote_ident(attname), format_type(atttypid, atttypmod), atttypid,
         atttypmod, attgenerated, attidentity, attnum, attnotnull{is_proven}, attinhcount
  FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
  ORDER BY attrelid, attnum)";

// Since 18 a NOT NULL may be NOT VALID, and the column then still hold NULLs.
constexpr int kFirstVersionWithUnprovenNotNull = 180000;
constexpr const char* kIsProven = R"( AND (attrelid, attnum) NOT IN (
  SELECT conrelid, conkey[1] FROM pg_constraint WHERE contype = 'n' AND NOT convalidated))";

constexpr const char* kIndexesQuery = R"(
  SELECT indrelid, indexrelid, indisprimary, indisreplident,
         indisunique AND indisvalid AND indpred IS NULL, indkey, indclass,
         (SELECT relam FROM pg_class WHERE oid = indexrelid)
  FROM pg_index WHERE indrelid = ANY ($1::oid[]))";

constexpr const char* kConfigurationQuery = R"(
  SELECT unnest(extconfig), unnest(extcondition) FROM pg_extension)";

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

// An heir does not inherit the primary key, but has its columns. One row for each column of the
// nearest ancestor's.
constexpr const char* kInheritedKeysQuery = R"(
  WITH RECURSIVE lineage (root, oid, depth) AS (
    SELECT oid, oid, 0 FROM unnest($1::oid[]) AS oid
    UNION ALL SELECT root, inhparent, depth + 1 FROM lineage JOIN pg_inherits ON inhrelid = oid)
  SELECT root, (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[position])
  FROM (SELECT DISTINCT ON (root) root, indrelid, indkey, indnkeyatts
        FROM lineage JOIN pg_index ON indrelid = oid AND (indisprimary OR indisreplident)
        ORDER BY root, depth, NOT indisprimary, indnkeyatts, indkey::int2[], indexrelid) nearest,
       generate_series(0, indnkeyatts - 1) AS position
  ORDER BY root, position)";

// This one takes operator classes. No call of a polymorphic operator is exact, so outside
// pg_catalog it could be overloaded.
constexpr const char* kEqualityQuery = R"(
  SELECT c.oid, format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname),
         CASE WHEN oprnamespace <> 'pg_catalog'::regnamespace THEN format_type(oprleft, -1) END
  FROM pg_opclass c JOIN pg_operator o ON o.oid = (
    SELECT amopopr FROM pg_amop
    WHERE (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (opcfamily, opcintype, opcintype, 3))
  WHERE c.oid = ANY ($1::oid[])
    AND (oprnamespace = 'pg_catalog'::regnamespace
         OR (SELECT typtype <> 'p' FROM pg_type t WHERE t.oid = opcintype)))";

constexpr int64_t kFirstUserOid = 16384;
constexpr int64_t kBtreeOid = 403;

// The elements of an int2vector or an oidvector.
std::vector<int64_t> numbers_in(std::string_view vector) {
  std::istringstream stream{std::string(vector)};
  return {std::istream_iterator<int64_t>(stream), {}};
}

// What follows the WHERE of an extension's condition.
std::optional<std::string> expression_in(const std::string& condition) {
  constexpr std::string_view kWhere = "where";
  const size_t start = std::min(condition.find_first_not_of(" \t\r\n\f\v"), condition.size());
  const std::string rest = condition.substr(std::min(start + kWhere.size(), condition.size()));
  const bool ends_word = !std::isalnum(static_cast<unsigned char>(rest[0])) && rest[0] != '_';
  if (lower_case(condition.substr(start, kWhere.size())) != kWhere || !ends_word)
    return std::nullopt;
  return rest;
}

}  // namespace

Tables::Tables(Connection& connection, const std::vector<std::string>& oids)
    : connection_(connection) {
  const std::vector<std::string> list{array_text(oids)};
  const std::string columns_query =
      fill(kColumnsQuery,
           {{"is_proven",
             connection.server_version() >= kFirstVersionWithUnprovenNotNull ? kIsProven : ""}});
  const std::vector<Result> answers = connection.pipeline({{kTablesQuery, list},
                                                           {kConfigurationQuery},
                                                           {columns_query, list},
                                                           Types::query(list[0]),
                                                           {kIndexesQuery, list}});
  add_tables(answers[0]);
  add_conditions(answers[1]);
  add_columns(answers[2]);
  Types types(answers[3]);
  add_indexes(answers[4], types);

  std::erase_if(heirs_, [&](const std::string& oid) { return !tables_[oid].key.empty(); });
  std::vector<std::string> classes(unknown_operators_.size());
  std::ranges::transform(unknown_operators_, classes.begin(), &IndexedColumn::operator_class);
  std::vector<Query> queries;
  std::vector<std::function<void(const Result&)>> readers;
  const auto ask = [&](const char* sql, const std::vector<std::string>& about, auto read) {
    if (about.empty()) return;
    queries.push_back({sql, {array_text(about)}});
    readers.emplace_back(std::bind_front(read, this));
  };
  ask(kRelativesQuery, with_relatives_, &Tables::add_relatives);
  ask(kInheritedKeysQuery, heirs_, &Tables::add_inherited_keys);
  ask(kEqualityQuery, classes, &Tables::add_operators);
  if (types.lacks_parts()) {
    queries.push_back(types.parts_query());
    readers.emplace_back(std::bind_front(&Types::add, &types));
  }
  const std::vector<Result> further = connection.pipeline(queries);
  for (size_t i = 0; i < further.size(); ++i) readers[i](further[i]);
  add_types(types);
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
    table.has_tree = answer.view(row, 6).find("_hellpk_tree_log") != std::string_view::npos;
    if (answer.boolean(row, 7) || table.kind == 'v') with_relatives_.push_back(table.oid);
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

void Tables::add_conditions(const Result& answer) {
  for (int row = 0; row < answer.rows(); ++row) {
    const auto table = tables_.find(answer.text(row, 0));
    if (table != tables_.end()) table->second.user_rows = expression_in(answer.text(row, 1));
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

void Tables::add_columns(const Result& answer) {
  for (int row = 0; row < answer.rows(); ++row) {
    Table& table = tables_[answer.text(row, 0)];
    table.columns.push_back({.name = answer.text(row, 1),
                             .quoted = answer.text(row, 2),
                             .declared_type = answer.text(row, 3),
                             .type_oid = answer.text(row, 4),
                             .modifier = static_cast<int>(answer.integer(row, 5)),
                             .generated = !answer.view(row, 6).empty(),
                             .always_identity = answer.view(row, 7) == "a",
                             .number = answer.text(row, 8),
                             .not_null = answer.boolean(row, 9)});
    table.definition.push_back(
        join({answer.text(row, 8), answer.text(row, 4), answer.text(row, 1)}, " "));
    if (answer.integer(row, 10) > 0 && (heirs_.empty() || heirs_.back() != table.oid))
      heirs_.push_back(table.oid);
  }
}

void Tables::add_types(const Types& types) {
  for (auto& [oid, table] : tables_) {
    for (Column& column : table.columns) {
      if (std::optional<Type> type = types.find(column.type_oid)) {
        column.type = std::move(*type);
        column.type.set_modifier(column.modifier);
      } else {
        problems_.emplace(oid, "table " + table.name + " was altered meanwhile");
      }
    }
  }
}

void Tables::add_indexes(const Result& answer, const Types& types) {
  std::vector<Index> indexes;
  indexes.reserve(answer.rows());
  for (int row = 0; row < answer.rows(); ++row) {
    const std::vector<int64_t> classes = numbers_in(answer.view(row, 6));
    std::vector<int64_t> columns = numbers_in(answer.view(row, 5));
    columns.resize(classes.size());  // The rest are INCLUDE columns.
    const int rank = answer.boolean(row, 2) ? 0 : answer.boolean(row, 3) ? 1 : 2;
    indexes.push_back({rank, columns.size(), columns, answer.integer(row, 1), answer.text(row, 0),
                       classes, answer.boolean(row, 4), answer.integer(row, 7) == kBtreeOid});
  }
  std::ranges::sort(indexes);
  for (const Index& index : indexes) add_index(index, types);
}

void Tables::add_index(const Index& index, const Types& types) {
  Table& table = tables_[index.table];
  std::vector<std::string> names;
  bool is_key = index.is_unique;
  for (size_t i = 0; i < index.width; ++i) {
    const auto column =
        std::ranges::find(table.columns, std::to_string(index.columns[i]), &Column::number);
    is_key &= column != table.columns.end() && column->not_null;
    if (column == table.columns.end()) continue;  // an expression
    names.push_back(column->name);
    if (!index.is_btree || !column->equality.empty()) continue;
    // Of the built-in classes, only one for composites, which are not yet known, names it
    // otherwise.
    if (index.classes[i] < kFirstUserOid && types.is_known(column->type_oid)) {
      column->equality = "OPERATOR(pg_catalog.=)";
    } else {
      unknown_operators_.push_back({&*column, std::to_string(index.classes[i])});
    }
  }
  if (index.rank < 2 && table.key.empty()) {
    table.key = names;
  } else if (is_key) {
    table.unique_keys.push_back(names);
  }
}

void Tables::add_inherited_keys(const Result& answer) {
  for (int row = 0; row < answer.rows(); ++row)
    tables_[answer.text(row, 0)].key.push_back(answer.text(row, 1));
}

void Tables::add_operators(const Result& answer) {
  const std::vector<std::string> classes = answer.column(0);
  for (const auto& [column, operator_class] : unknown_operators_) {
    const int row = static_cast<int>(std::ranges::find(classes, operator_class) - classes.begin());
    if (row == answer.rows() || !column->equality.empty()) continue;
    column->equality = answer.view(row, 1);
    column->operand_type = answer.view(row, 2);
  }
}

}  // namespace hellpk::cli

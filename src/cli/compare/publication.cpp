#include "cli/compare/publication.h"

#include "cli/compare/text.h"

namespace hellpk::cli {
namespace {

// One row for each table that stores rows and each column withheld from it. As in pgoutput, only
// the publications that name a partition's topmost ancestor count, and their filters are ORed.
// Before 18 no generated column is sent, though 15 lists them.
constexpr const char* kLeavesQuery = R"(
  WITH entry AS (
    SELECT coalesce(part.relid::oid, named) AS leaf, named, rowfilter, attnames,
           pubinsert, pubupdate, pubdelete, pubtruncate,
           rank() OVER (PARTITION BY coalesce(part.relid::oid, named)
                        ORDER BY coalesce(part.level, 0) DESC)
    FROM pg_publication_tables JOIN pg_publication USING (pubname)
    JOIN (SELECT c.oid AS named, nspname, relname
          FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace) c
      ON (nspname, relname) = (schemaname, tablename)
    LEFT JOIN pg_partition_tree(named) part ON part.isleaf
    WHERE pubname = ANY ($1::name[]))
  SELECT leaf, filter, inserts, updates, deletes, truncates, attname
  FROM (SELECT leaf, CASE WHEN every(rowfilter IS NOT NULL) FILTER (WHERE rank = 1) THEN
                 string_agg(DISTINCT '(' || rowfilter || ')', ' OR ') FILTER (WHERE rank = 1) END,
               bool_or(pubinsert), bool_or(pubupdate), bool_or(pubdelete), bool_or(pubtruncate)
        FROM entry GROUP BY leaf) rule (leaf, filter, inserts, updates, deletes, truncates)
  LEFT JOIN (SELECT leaf, attname FROM entry JOIN pg_attribute ON attrelid = named
             WHERE rank = 1 AND attnum > 0 AND NOT attisdropped
               AND (attname <> ALL (attnames) OR attgenerated <> ''
                    AND current_setting('server_version_num')::int < 180000)) withheld USING (leaf))";

constexpr const char* kOwnLeavesQuery = R"(
  SELECT relid::oid FROM unnest($1::oid[]) AS root, pg_partition_tree(root) WHERE isleaf
  UNION SELECT oid FROM pg_class WHERE oid = ANY ($1::oid[]) AND relkind IN ('r', 'f'))";

}  // namespace

Publications::Publications(Connection& publisher, const std::string& names)
    : publisher_(publisher) {
  const Result rules = publisher.query(kLeavesQuery, {names});
  for (int row = 0; row < rules.rows(); ++row) {
    Published& leaf = leaves_[rules.text(row, 0)];
    leaf.row_filter = rules.optional_text(row, 1);
    leaf.inserts = rules.boolean(row, 2);
    leaf.updates = rules.boolean(row, 3);
    leaf.deletes = rules.boolean(row, 4);
    leaf.truncates = rules.boolean(row, 5);
    if (!rules.is_null(row, 6)) leaf.withheld_columns.insert(rules.text(row, 6));
  }
}

std::optional<Published> Publications::of(const std::vector<std::string>& table_oids) const {
  Published whole;
  std::map<std::optional<std::string>, std::vector<std::string>> leaves_by_filter;
  bool every_leaf = true;
  for (const std::string& oid :
       publisher_.query(kOwnLeavesQuery, {array_text(table_oids)}).column(0)) {
    const auto found = leaves_.find(oid);
    if (found == leaves_.end()) {
      every_leaf = false;
      continue;
    }
    const Published& leaf = found->second;
    leaves_by_filter[leaf.row_filter].push_back(oid);
    whole.withheld_columns.insert(leaf.withheld_columns.begin(), leaf.withheld_columns.end());
    whole.inserts &= leaf.inserts;
    whole.updates &= leaf.updates;
    whole.deletes &= leaf.deletes;
    whole.truncates &= leaf.truncates;
  }
  if (leaves_by_filter.empty()) return std::nullopt;

  if (every_leaf && leaves_by_filter.size() == 1) {
    whole.row_filter = leaves_by_filter.begin()->first;
    return whole;
  }
  std::vector<std::string> alternatives;
  alternatives.reserve(leaves_by_filter.size());
  for (const auto& [filter, oids] : leaves_by_filter) {
    alternatives.push_back(
        fill("tableoid = ANY ({oids}::oid[]) AND ({filter})",
             {{"oids", quote_literal(array_text(oids))}, {"filter", filter.value_or("true")}}));
  }
  whole.row_filter = join(alternatives, " OR ");
  return whole;
}

}  // namespace hellpk::cli

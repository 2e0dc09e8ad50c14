#include "cli/replication/publication.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "cli/base/text.h"
#include "cli/replication/row_filter.h"

namespace hellpk::cli {
namespace {

// One row for each table that stores rows, each publication of it, and each column withheld from
// it. As in pgoutput, only the publications that name a partition's topmost ancestor have a say in
// its rows and columns. Before 18 no generated column is sent, though 15 lists them.
constexpr const char* kLeavesQuery = R"(
  WITH entry AS (
    SELECT coalesce(part.relid::oid, named) AS leaf, named,
           {filter_and_columns},
           pubinsert, pubupdate, pubdelete, pubtruncate,
           rank() OVER (PARTITION BY coalesce(part.relid::oid, named)
                        ORDER BY coalesce(part.level, 0) DESC)
    FROM pg_publication_tables JOIN pg_publication USING (pubname)
    JOIN (SELECT c.oid AS named, nspname, relname
          FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace) c
      ON (nspname, relname) = (schemaname, tablename)
    LEFT JOIN pg_partition_tree(named) part ON part.isleaf
    WHERE pubname = ANY ($1::name[]))
  SELECT leaf, leaf::regclass, rank = 1, rowfilter, attname,
         pubinsert, pubupdate, pubdelete, pubtruncate,
         (SELECT string_agg(relid::oid::text, ' ') FROM pg_partition_ancestors(leaf))
  FROM entry LEFT JOIN pg_attribute
    ON attrelid = named AND rank = 1 AND attnum > 0 AND NOT attisdropped
   AND (attname <> ALL (attnames)
        OR attgenerated <> '' AND current_setting('server_version_num')::int < 180000))";
constexpr int kFirstAction = 5;
constexpr int kAncestors = 9;

const std::string kEveryRow = "true";

using Filters = std::set<std::string>;  // of which a row must pass one
using LeavesByFilter = std::map<std::string, std::vector<std::string>>;

bool covers(const Filters& wide, const Filters& narrow) {
  return wide.contains(kEveryRow) || std::ranges::includes(wide, narrow);
}

std::string any_of(const Filters& filters) {
  return filters.contains(kEveryRow) ? kEveryRow
                                     : '(' + join({filters.begin(), filters.end()}, ") OR (") + ')';
}

// `type` is oid or regclass, as the leaves are given. Nothing stands for every row.
std::optional<std::string> filter_of(const LeavesByFilter& leaves, size_t leaf_count,
                                     const char* type) {
  if (const auto& [filter, its_leaves] = *leaves.begin(); its_leaves.size() == leaf_count)
    return filter == kEveryRow ? std::nullopt : std::optional(filter);
  std::vector<std::string> alternatives;
  alternatives.reserve(leaves.size());
  for (const auto& [filter, its_leaves] : leaves) {
    alternatives.push_back(fill(
        "tableoid OPERATOR(pg_catalog.=) ANY ({leaves}::{type}[]::oid[]) AND ({filter})",
        {{"leaves", quote_literal(array_text(its_leaves))}, {"type", type}, {"filter", filter}}));
  }
  return join(alternatives, " OR ");
}

}  // namespace

// A subscription's first copy takes the rows that pass any filter. After that, pgoutput tests each
// change only against the filters of the publications that send its kind.
const Filters& Publications::Leaf::kept_rows() const {
  return filters[kInsert].empty() ? copied_rows : filters[kInsert];
}

bool Publications::Leaf::sends_all(Action action) const {
  return sends[action] && (filters[action].empty() || covers(filters[action], kept_rows()));
}

Publications::Publications(Connection& publisher, const std::string& names) {
  const char* const filter_and_columns = publisher.server_version() >= 150000
                                             ? "rowfilter, attnames"
                                             : "NULL::text AS rowfilter, NULL::name[] AS attnames";
  const Result entries =
      publisher.query(fill(kLeavesQuery, {{"filter_and_columns", filter_and_columns}}), {names});
  for (int row = 0; row < entries.rows(); ++row) {
    Leaf& leaf = leaves_[entries.text(row, 0)];
    leaf.name = entries.text(row, 1);
    std::istringstream oids(entries.text(row, 0) + ' ' + entries.text(row, kAncestors));
    carried_.insert(std::istream_iterator<std::string>(oids), {});
    const bool has_a_say = entries.boolean(row, 2);
    const std::string filter =
        entries.is_null(row, 3) ? kEveryRow : qualified_filter(entries.view(row, 3));
    if (has_a_say) leaf.copied_rows.insert(filter);
    if (!entries.is_null(row, 4)) leaf.withheld_columns.insert(entries.text(row, 4));
    for (const Action action : {kInsert, kUpdate, kDelete, kTruncate}) {
      if (!entries.boolean(row, kFirstAction + action)) continue;
      leaf.sends[action] = true;
      if (has_a_say && action != kTruncate) leaf.filters[action].insert(filter);
    }
  }
}

std::optional<Published> Publications::of(const Table& table) const {
  Published whole;
  LeavesByFilter kept_by_oid;
  LeavesByFilter kept_by_name;
  LeavesByFilter copied_once;
  const std::vector<std::string> oids = table.leaves();
  for (const std::string& oid : oids) {
    const auto found = leaves_.find(oid);
    if (found == leaves_.end()) continue;
    const Leaf& leaf = found->second;
    const std::string kept = any_of(leaf.kept_rows());
    kept_by_oid[kept].push_back(oid);
    kept_by_name[kept].push_back(leaf.name);
    if (!covers(leaf.kept_rows(), leaf.copied_rows)) {
      copied_once[fill("({copied}) AND ({kept}) IS NOT TRUE",
                       {{"copied", any_of(leaf.copied_rows)}, {"kept", kept}})]
          .push_back(leaf.name);
    }
    whole.withheld_columns.insert(leaf.withheld_columns.begin(), leaf.withheld_columns.end());
    whole.inserts &= leaf.sends_all(kInsert);
    whole.updates &= leaf.sends_all(kUpdate);
    whole.deletes &= leaf.sends_all(kDelete);
    whole.truncates &= leaf.sends_all(kTruncate);
  }
  if (kept_by_oid.empty()) return std::nullopt;

  whole.row_filter = filter_of(kept_by_oid, oids.size(), "oid");
  whole.row_filter_in_subscriber = filter_of(kept_by_name, oids.size(), "regclass");
  if (!copied_once.empty()) whole.copied_once = filter_of(copied_once, oids.size(), "regclass");
  return whole;
}

}  // namespace hellpk::cli

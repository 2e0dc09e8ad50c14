#include "cli/completeness/inventory.h"

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// It locks none of them.
constexpr const char* kRelationsQuery = R"(
  WITH listed AS (
    SELECT c.oid, nspname, relname, relkind, relispopulated, relpersistence, relnamespace,
           CASE WHEN relispartition THEN pg_partition_root(c.oid)::oid END AS root,
           c.oid IN (SELECT objid FROM pg_depend
                     WHERE classid = 'pg_class'::regclass AND deptype = 'e') AS of_extension,
           ({condition}) AS selected
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'm', 'v', 'f', 'S')
      AND nspname !~ '^pg_' AND nspname <> 'information_schema')
  SELECT nspname, relname, oid, format('%I.%I', nspname, relname), relkind, root, relispopulated,
         has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT'),
         relpersistence = 'u' AND pg_is_in_recovery(), of_extension,
         CASE WHEN root <> oid THEN (SELECT inhparent FROM pg_inherits WHERE inhrelid = oid) END
  FROM listed
  WHERE coalesce(root, oid) IN (
    SELECT oid FROM listed WHERE selected AND (NOT of_extension OR oid IN (
      SELECT unnest(extconfig) FROM pg_extension WHERE extname <> 'hellpk'))))";

// One side's answer to that query.
class Listing {
 public:
  Listing(const Result& found, const Selection& selection) : found_(found), selection_(selection) {
    for (int row = 0; row < found.rows(); ++row) row_of_[found.view(row, 2)] = row;
  }

  RawName name(int row) const { return {found_.text(row, 0), found_.text(row, 1)}; }

  // A partition goes with its parent, in whatever schema it lies.
  bool is_selected(int row) const {
    const RawName raw = name(row);
    const auto parent = row_of_.find(found_.view(row, 10));
    if (parent == row_of_.end()) return selection_.includes(raw.first, raw.second);
    return !selection_.excludes(raw) && is_selected(parent->second);
  }

 private:
  const Result& found_;
  const Selection& selection_;
  std::map<std::string_view, int> row_of_;
};

}  // namespace

std::string Relation::noun() const {
  if (!root.empty()) return "partition";
  switch (kind) {
    case 'm':
      return "materialized view";
    case 'v':
      return "view";
    case 'f':
      return "foreign table";
    case 'S':
      return "sequence";
    default:
      return "table";
  }
}

Inventory::Inventory(const Databases& databases, const Selection& selection,
                     const Both<std::string>& condition) {
  for (const Side side : kSides) {
    databases[side].pin_search_path();
    databases[side].send(fill(kRelationsQuery, {{"condition", condition[side]}}));
  }
  const Both<Result> results = databases.receive();

  // Not by the quoted names, as each version has keywords of its own.
  std::map<RawName, Namesakes> by_name;
  for (const Side side : kSides) {
    const Result& found = results[side];
    const Listing listing(found, selection);
    for (int row = 0; row < found.rows(); ++row) {
      if (selection.excludes(listing.name(row))) excluded_.push_back(found.text(row, 3));
      const bool selected = listing.is_selected(row);
      if (!selected && (found.view(row, 4) != "S" || selection.excludes(listing.name(row))))
        continue;
      by_name[listing.name(row)][side] = Relation{.oid = found.text(row, 2),
                                                  .name = found.text(row, 3),
                                                  .kind = found.view(row, 4)[0],
                                                  .root = found.text(row, 5),
                                                  .populated = found.boolean(row, 6),
                                                  .readable = found.boolean(row, 7),
                                                  .unlogged_on_standby = found.boolean(row, 8),
                                                  .of_extension = found.boolean(row, 9),
                                                  .selected = selected};
    }
  }
  for (auto& [name, namesakes] : by_name) {
    for (const Side side : kSides) {
      if (const auto& relation = namesakes[side]) by_oid_[side][relation->oid] = all_.size();
    }
    all_.push_back(std::move(namesakes));
  }
}

const Namesakes* Inventory::find(Side side, const std::string& oid) const {
  const auto found = by_oid_[side].find(oid);
  return found == by_oid_[side].end() ? nullptr : &all_[found->second];
}

}  // namespace hellpk::cli

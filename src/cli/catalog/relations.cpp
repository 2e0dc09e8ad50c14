#include "cli/catalog/relations.h"

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

constexpr const char* kRelationsQuery = R"(
  SELECT nspname, relname, c.oid, format('%I.%I', nspname, relname), relkind,
         CASE WHEN relispartition THEN (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid) END,
         CASE WHEN relispartition THEN pg_partition_root(c.oid)::oid END, relispopulated,
         has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
         relpersistence = 'u' AND pg_is_in_recovery(),
         c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass
                     AND refclassid = 'pg_extension'::regclass AND deptype = 'e'),
         c.oid IN (SELECT unnest(extconfig) FROM pg_extension WHERE extname <> 'hellpk'),
         {condition}
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'm', 'v', 'f', 'S')
    AND NOT starts_with(nspname, 'pg_') AND nspname <> 'information_schema')";

Relations relations_in(const Result& found) {
  Relations relations;
  for (int row = 0; row < found.rows(); ++row) {
    const bool of_extension = found.boolean(row, 10);
    relations[{found.text(row, 0), found.text(row, 1)}] = {
        .oid = found.text(row, 2),
        .name = found.text(row, 3),
        .kind = found.view(row, 4)[0],
        .parent = found.text(row, 5),
        .root = found.text(row, 6),
        .populated = found.boolean(row, 7),
        .readable = found.boolean(row, 8),
        .unlogged_on_standby = found.boolean(row, 9),
        .of_extension = of_extension,
        .is_wanted = (!of_extension || found.boolean(row, 11)) && found.boolean(row, 12)};
  }
  return relations;
}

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

Both<Relations> list_relations(const Databases& databases, const Both<std::string>& condition) {
  return on_both_sides([&](Side side) {
    databases[side].pin_search_path();
    return relations_in(
        databases[side].query(fill(kRelationsQuery, {{"condition", condition[side]}})));
  });
}

}  // namespace hellpk::cli

#include "cli/repair/large_objects.h"

#include <algorithm>
#include <map>
#include <set>

#include "cli/base/console.h"
#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// Dropping or giving away an object locks it until the commit, in a table that all sessions share.
constexpr size_t kObjectsPerTransaction = 500;
constexpr size_t kScriptBytes = 1 << 20;

constexpr const char* kReferencesQuery = R"(
  WITH RECURSIVE reference (type) AS (
    SELECT 'oid'::regtype::oid
    UNION SELECT whole FROM reference JOIN (
      SELECT oid, unnest(ARRAY[typbasetype, typelem]) FROM pg_type
      UNION ALL SELECT reltype, atttypid FROM pg_class JOIN pg_attribute ON attrelid = oid
                WHERE attnum > 0 AND reltype <> 0) parts (whole, type) USING (type))
  SELECT attrelid, attname, format('%s.%I', attrelid::regclass, attname)
  FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
  WHERE atttypid IN (TABLE reference) AND attnum > 0 AND relkind = 'r' AND nspname !~ '^pg_'
    AND NOT EXISTS (SELECT FROM pg_depend
                    WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))";

// Every object has a first piece, however short. The pieces are read after the sort.
constexpr const char* kPiecesQuery = R"(
  SELECT oid, start, lo_get(oid, start, 262144)
  FROM pg_largeobject_metadata,
       LATERAL (SELECT lo_lseek64(file, 0, 2) AS size, lo_close(file)
                FROM lo_open(oid, x'40000'::int) file) measured,
       generate_series(0, greatest(size - 1, 0), 262144) start
  WHERE oid = ANY ($1::oid[]) ORDER BY oid, start)";

// For a role that may read pg_largeobject, but not the objects.
constexpr const char* kPagesQuery = R"(
  SELECT o.oid, coalesce(pageno * (current_setting('block_size')::int8 / 4), 0), coalesce(data, '')
  FROM pg_largeobject_metadata o
  LEFT JOIN LATERAL (SELECT pageno, data FROM pg_largeobject WHERE loid = o.oid ORDER BY pageno) pages ON true
  WHERE o.oid = ANY ($1::oid[]))";

// For each object, its owner, and whether this role may read it, write it and drop it.
constexpr const char* kAccessQuery = R"(
  SELECT oid, pg_get_userbyid(lomowner), is_free OR 'SELECT' = ANY (held), is_free OR 'UPDATE' = ANY (held),
         is_free OR pg_has_role(lomowner, 'USAGE'), has_table_privilege('pg_largeobject', 'SELECT')
  FROM pg_largeobject_metadata, LATERAL (
    SELECT 'on' IN (current_setting('is_superuser'), current_setting('lo_compat_privileges')),
           ARRAY(SELECT privilege_type FROM aclexplode(coalesce(lomacl, acldefault('L', lomowner)))
                 WHERE CASE WHEN grantee = 0 THEN true ELSE pg_has_role(grantee, 'USAGE') END)) rights (is_free, held)
  WHERE oid = ANY ($1::oid[]) ORDER BY oid)";
enum Access { kOid, kOwner, kMayRead, kMayWrite, kMayDrop, kMayReadPages };

// The grants of each object, in order. One with the default rights has a row of NULLs.
constexpr const char* kRightsQuery = R"(
  SELECT o.oid, pg_get_userbyid(lomowner), lomacl IS NOT NULL, privilege_type,
         CASE WHEN grantee <> 0 THEN pg_get_userbyid(grantee) END, is_grantable
  FROM pg_largeobject_metadata o LEFT JOIN LATERAL aclexplode(nullif(lomacl, '{}')) ON true
  WHERE o.oid = ANY ($1::oid[]) ORDER BY o.oid)";

std::vector<std::string> in_batches(const std::vector<std::string>& oids) {
  std::vector<std::string> arrays;
  for (auto first = oids.begin(); first != oids.end();) {
    const auto last = std::ranges::next(first, kObjectsPerTransaction, oids.end());
    arrays.push_back(array_text({std::exchange(first, last), last}));
  }
  return arrays;
}

// `barred_roles` are those in TARGET to which this role cannot give an object.
std::optional<std::string> unmet_need(const Result& access, int row, Side side, Kind kind,
                                      const std::vector<std::string>& barred_roles) {
  const std::string owner = access.text(row, kOwner);
  if (side == kSource && !access.boolean(row, kMayRead) && !access.boolean(row, kMayReadPages))
    return "SELECT on them in SOURCE, or membership in pg_read_all_data there";
  const bool is_allowed = side == kSource
                              ? kind != kMissing || std::ranges::count(barred_roles, owner) == 0
                              : access.boolean(row, kind == kExtra ? kMayDrop : kMayWrite);
  if (is_allowed) return std::nullopt;
  return "membership in their owner, " + display(owner) + ", in TARGET";
}

void copy_contents(Connection& source, Connection& target, const std::string& oids, bool are_new) {
  const char* begin = are_new ? "SELECT lo_create({oid});"
                              : "SELECT lo_truncate64(lo_open({oid}, x'20000'::int), 0);";
  const bool may_read =
      std::ranges::count(source.query(kAccessQuery, {oids}).column(kMayRead), "f") == 0;
  std::set<std::string> begun;
  std::string script;
  source.send(may_read ? kPiecesQuery : kPagesQuery, {oids});
  source.stream_rows();
  while (const std::optional<Result> piece = source.next_row()) {
    const std::string oid = quote_literal(piece->view(0, 0));
    if (begun.insert(oid).second) script += fill(begin, {{"oid", oid}});
    script += fill("SELECT lo_put({oid}, {start}, {data});",
                   {{"oid", oid},
                    {"start", quote_literal(piece->view(0, 1))},
                    {"data", quote_literal(piece->view(0, 2))}});
    if (script.size() >= kScriptBytes) target.execute(std::exchange(script, ""));
  }
  target.execute(script);
}

// The owner makes the grants, and only once it is the owner: a change of owner would take along
// what had been granted to the role that runs this.
void copy_rights(Connection& source, Connection& target, const std::string& oids,
                 std::set<std::string>& absent_roles) {
  const std::vector<std::string> roles = target.query("SELECT rolname FROM pg_roles").column(0);
  const auto exists = [&](const std::string& role) {
    if (std::ranges::count(roles, role) > 0) return true;
    if (absent_roles.insert(role).second)
      note("TARGET has no role " + display(role) +
           ", so its rights to large objects are not copied");
    return false;
  };
  const Result rights = source.query(kRightsQuery, {oids});
  std::string script;
  for (int row = 0; row < rights.rows(); ++row) {
    const std::string object = "LARGE OBJECT " + rights.text(row, 0);
    if (row == 0 || rights.view(row - 1, 0) != rights.view(row, 0)) {
      script += "SET LOCAL role TO DEFAULT;";
      const std::string owner = quote_identifier(rights.view(row, 1));
      if (exists(rights.text(row, 1))) {
        script += fill(rights.boolean(row, 2) ? "ALTER {object} OWNER TO {owner}; SET LOCAL ROLE "
                                                "{owner}; REVOKE ALL ON {object} FROM {owner};"
                                              : "ALTER {object} OWNER TO {owner};",
                       {{"object", object}, {"owner", owner}});
      }
    }
    const std::optional<std::string> grantee = rights.optional_text(row, 4);
    if (rights.is_null(row, 3) || (grantee && !exists(*grantee))) continue;
    script += "GRANT " + rights.text(row, 3) + " ON " + object + " TO " +
              (grantee ? quote_identifier(*grantee) : "PUBLIC") +
              (rights.boolean(row, 5) ? " WITH GRANT OPTION;" : ";");
  }
  target.execute(script);
}

}  // namespace

std::optional<std::string> reference_outside(const Databases& databases,
                                             const std::vector<TablePair>& repaired) {
  for (const Side side : kSides) databases[side].send(kReferencesQuery);
  const Both<Result> found = databases.receive();
  for (const Side side : kSides) {
    for (int row = 0; row < found[side].rows(); ++row) {
      const auto covers = [&](const TablePair& pair) {
        const Table& table = pair.tables[side];
        return std::ranges::count(table.members, found[side].view(row, 0)) > 0 &&
               table.find(found[side].text(row, 1)) && !pair.compared_rows(side);
      };
      if (std::ranges::none_of(repaired, covers))
        return found[side].text(row, 2) + " in " + label_of(side);
    }
  }
  return std::nullopt;
}

std::vector<std::string> remove_forbidden(const Databases& databases, LargeObjects& objects) {
  Connection& target = databases[kTarget];
  const std::vector<std::string> barred_roles =
      target
          .query("SELECT rolname FROM pg_roles WHERE NOT pg_has_role(oid, $1)",
                 {target.server_version() >= 160000 ? "SET" : "MEMBER"})
          .column(0);
  std::map<std::string, std::vector<std::string>> forbidden;  // by what they need
  for (const Kind kind : {kMissing, kChanged, kExtra}) {
    std::set<std::string> removed;
    for (const Side side : kSides) {
      if (objects[kind].empty() || kind == (side == kSource ? kExtra : kMissing)) continue;
      const Result access = databases[side].query(kAccessQuery, {array_text(objects[kind])});
      for (int row = 0; row < access.rows(); ++row) {
        const std::optional<std::string> need = unmet_need(access, row, side, kind, barred_roles);
        if (!need) continue;
        forbidden[*need].push_back(access.text(row, kOid));
        removed.insert(access.text(row, kOid));
      }
    }
    std::erase_if(objects[kind], [&](const std::string& oid) { return removed.contains(oid); });
  }
  std::vector<std::string> lines;
  lines.reserve(forbidden.size());
  for (const auto& [need, oids] : forbidden)
    lines.push_back(counted(std::ssize(oids), "large object") + " (" + join_few(oids) +
                    "), as this role needs " + need);
  return lines;
}

void delete_large_objects(Connection& target, const std::vector<std::string>& oids) {
  for (const std::string& batch : in_batches(oids))
    target.query(
        "SELECT count(lo_unlink(oid)) FROM pg_largeobject_metadata WHERE oid = ANY ($1::oid[])",
        {batch});
}

void copy_large_objects(const Databases& databases, const std::vector<std::string>& oids,
                        bool are_new) {
  if (oids.empty()) return;
  // Connections of their own roll back by themselves after an error.
  Connection source(kSameDatabase, databases[kSource]);
  Connection target(kSameDatabase, databases[kTarget]);
  source.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  source.check_same_database();
  std::set<std::string> absent_roles;
  for (const std::string& batch : in_batches(oids)) {
    target.execute("BEGIN ISOLATION LEVEL READ COMMITTED");
    target.check_same_database();
    copy_contents(source, target, batch, are_new);
    if (are_new) copy_rights(source, target, batch, absent_roles);
    target.commit();
  }
}

}  // namespace hellpk::cli

#include "cli/repair/large_objects.h"

#include <algorithm>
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

// Statements, each with the role that it names, if any. Only an owner can grant, so that comes
// first.
constexpr const char* kRightsQuery = R"(
  SELECT format('GRANT %s ON LARGE OBJECT %s TO %s', privilege_type, o.oid,
                coalesce(quote_ident(rolname), 'PUBLIC'))
           || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END, rolname, 1 AS step
  FROM pg_largeobject_metadata o, aclexplode(lomacl) LEFT JOIN pg_roles r ON r.oid = grantee
  WHERE o.oid = ANY ($1::oid[]) AND grantee <> lomowner
  UNION ALL
  SELECT format('ALTER LARGE OBJECT %s OWNER TO %I', o.oid, rolname), rolname, 2
  FROM pg_largeobject_metadata o JOIN pg_roles r ON r.oid = lomowner WHERE o.oid = ANY ($1::oid[])
  ORDER BY step)";

std::vector<std::string> in_batches(const std::vector<std::string>& oids) {
  std::vector<std::string> arrays;
  for (auto first = oids.begin(); first != oids.end();) {
    const auto last = std::ranges::next(first, kObjectsPerTransaction, oids.end());
    arrays.push_back(array_text({std::exchange(first, last), last}));
  }
  return arrays;
}

void copy_contents(Connection& source, Connection& target, const std::string& oids, bool are_new) {
  const char* begin = are_new ? "SELECT lo_create({oid});"
                              : "SELECT lo_truncate64(lo_open({oid}, x'20000'::int), 0);";
  std::string script;
  source.send(kPiecesQuery, {oids});
  source.stream_rows();
  while (const std::optional<Result> piece = source.next_row()) {
    const std::string oid = quote_literal(piece->view(0, 0));
    if (piece->integer(0, 1) == 0) script += fill(begin, {{"oid", oid}});
    script += fill("SELECT lo_put({oid}, {start}, {data});",
                   {{"oid", oid},
                    {"start", quote_literal(piece->view(0, 1))},
                    {"data", quote_literal(piece->view(0, 2))}});
    if (script.size() >= kScriptBytes) target.execute(std::exchange(script, ""));
  }
  target.execute(script);
}

void copy_rights(Connection& source, Connection& target, const std::string& oids,
                 std::set<std::string>& absent_roles) {
  const std::vector<std::string> roles = target.query("SELECT rolname FROM pg_roles").column(0);
  const Result rights = source.query(kRightsQuery, {oids});
  std::string script;
  for (int row = 0; row < rights.rows(); ++row) {
    const std::string role = rights.text(row, 1);
    if (role.empty() || std::ranges::count(roles, role) > 0) {
      script += rights.text(row, 0) + ';';
    } else if (absent_roles.insert(role).second) {
      note("TARGET has no role " + display(role) +
           ", so its rights to large objects are not copied");
    }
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

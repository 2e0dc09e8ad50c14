// The part of Connection that decides what a name means.
#include <libpq-fe.h>

#include "cli/base/text.h"
#include "cli/db/connection.h"
#include "cli/db/version.h"

namespace hellpk::cli {

// The extension's schema, if no role with fewer rights than this one can put a function or
// operator there.
constexpr const char* kTrustedSchemaQuery = R"(
  SELECT n.oid::regnamespace || ', ' FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
  WHERE extname = 'hellpk' AND NOT EXISTS (
    SELECT FROM pg_roles r
    WHERE rolname <> 'pg_database_owner' AND NOT pg_has_role(r.oid, current_user, 'MEMBER')
      AND (pg_has_role(r.oid, nspowner, 'MEMBER') OR has_schema_privilege(r.oid, n.oid, 'CREATE')))
  )";

Query Connection::relation_query(const std::string& name) const {
  return {"SELECT to_regclass($1)::oid FROM set_config('search_path', $2, true)",
          {name, user_search_path_}};
}

std::optional<std::string> Connection::find_relation(const std::string& name) {
  pin_search_path();
  return pipeline({relation_query(name)})[0].optional_text(0, 0);
}

void Connection::use_user_search_path(bool with_extension) {
  if (with_extension && !trusted_extension_schema_) {
    pin_search_path();
    trusted_extension_schema_ = join(query(kTrustedSchemaQuery).column(0));
  }
  set_search_path("pg_catalog, " + quoted_schemas(user_search_path_) +
                  (with_extension ? trusted_extension_schema_.value_or("") : "") + "pg_temp");
}

void Connection::pin_search_path() { set_search_path(kPinnedSearchPath); }

void Connection::set_search_path(const std::string& schemas) {
  if (search_path_is_set_ && schemas == search_path_) return;
  search_path_ = schemas;
  set("search_path = " + schemas);
  search_path_is_set_ = true;
}

void Connection::accept_extension(const std::string& schema, const std::string& version) {
  if (version == HELLPK_VERSION) extension_schema_ = schema;
  extension_schema();
}

const std::string& Connection::extension_schema() {
  if (!extension_schema_.empty()) return extension_schema_;
  pin_search_path();
  const std::string database = quote_identifier(PQdb(handle()));
  // Listing the available extensions reads a file for each, so it is left for when it is needed.
  const Result found = query(R"(
    SELECT extnamespace::regnamespace, extversion,
           CASE WHEN extversion <> $1 THEN
             (SELECT default_version FROM pg_available_extensions() WHERE name = extname) END
    FROM pg_extension WHERE extname = 'hellpk')",
                             {HELLPK_VERSION});
  if (found.rows() == 0) {
    fail("extension \"hellpk\" is not installed in database " + database +
         "\nHINT: Run CREATE EXTENSION hellpk there.");
  }
  if (const auto problem = version_mismatch(database, found.text(0, 1), found.text(0, 2)))
    fail(*problem);
  return extension_schema_ = found.text(0, 0);
}

}  // namespace hellpk::cli

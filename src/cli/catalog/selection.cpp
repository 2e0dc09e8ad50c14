#include "cli/catalog/selection.h"

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

constexpr const char* kSchemasQuery =
    R"(SELECT nspname, '' FROM pg_namespace WHERE nspname ~ $1 COLLATE "default")";

// As for pg_dump, a pattern with no schema matches the tables on the user's search path. The
// statement is parsed before that path is set.
constexpr const char* kTablesQuery = R"(
  SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'm', 'v', 'f', 'S') AND relname ~ $1 COLLATE "default"
    AND CASE WHEN $2 <> '' THEN nspname ~ $2 COLLATE "default"
             WHEN (SELECT set_config('search_path', $3, true)) IS NOT NULL THEN pg_table_is_visible(c.oid) END)";

// One regular expression for each part of a dotted pattern. Outside double quotes, * and ? are
// wildcards, capitals are folded, and the rest of a regular expression's syntax holds, apart from
// $.
std::vector<std::string> regular_expressions(const std::string& pattern) {
  std::vector<std::string> parts(1);
  bool in_quotes = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '"' && !(in_quotes && pattern[i + 1] == '"')) {
      in_quotes = !in_quotes;
    } else if (in_quotes || c == '$' || pattern.compare(i, 2, "[]") == 0) {
      i += c == '"';
      if (std::string_view("|*+?()[]{}.^$\\").find(c) != std::string_view::npos)
        parts.back() += '\\';
      parts.back() += c;
    } else if (c == '.') {
      parts.emplace_back();
    } else {
      parts.back() += c == '*' ? ".*" : c == '?' ? "." : lower_case({c});
    }
  }
  for (std::string& part : parts) part = "^(" + part.append(")$");
  return parts;
}

// In either database.
std::set<RawName> matches(const Databases& databases, const std::string& option,
                          const std::string& pattern) {
  const bool is_schema = option == "--schema";
  const std::vector<std::string> parts = regular_expressions(pattern);
  const auto fail = [&](const std::string& problem) {
    throw std::runtime_error(option + ' ' + pattern + problem);
  };
  if (parts.size() > (is_schema ? 1 : 2)) fail(" has too many dots");
  std::set<RawName> names;
  try {
    for (const Result& found : on_both_sides([&](Side side) {
           Connection& connection = databases[side];
           connection.pin_search_path();
           return is_schema
                      ? connection.query(kSchemasQuery, {parts[0]})
                      : connection.query(kTablesQuery,
                                         {parts.back(), parts.size() > 1 ? parts[0].c_str() : "",
                                          connection.user_search_path()});
         })) {
      for (int row = 0; row < found.rows(); ++row)
        names.emplace(found.view(row, 0), found.view(row, 1));
    }
  } catch (const DatabaseError& error) {
    fail(std::string(": ") + error.what());
  }
  if (names.empty() && is_schema) fail(" matches no schema in SOURCE or TARGET");
  if (names.empty()) {
    fail(
        " matches no table in SOURCE or TARGET\nHINT: A pattern with no schema covers only the "
        "search path, and *.NAME every schema. Capitals need double quotes.");
  }
  return names;
}

}  // namespace

Selection::Selection(const Databases& databases, const std::vector<std::string>& schemas,
                     const std::vector<std::string>& excluded_tables) {
  if (!schemas.empty()) schemas_.emplace();
  for (const std::string& pattern : schemas) {
    for (const RawName& name : matches(databases, "--schema", pattern))
      schemas_->insert(name.first);
  }
  for (const std::string& pattern : excluded_tables)
    excluded_.merge(matches(databases, "--exclude-table", pattern));
}

}  // namespace hellpk::cli

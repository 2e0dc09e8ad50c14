// Which of a pair's rows are compared, and under which search path.
#include "cli/base/text.h"
#include "cli/compare/plan.h"
#include "cli/replication/row_filter.h"

namespace hellpk::cli {
namespace {

// The line break ends a comment that an expression may end with.
std::optional<std::string> all_of(const std::vector<std::optional<std::string>>& conditions) {
  std::vector<std::string> given;
  for (const auto& condition : conditions) {
    if (condition) given.push_back('(' + *condition + "\n)");
  }
  return given.empty() ? std::nullopt : std::optional(join(given, " AND "));
}

}  // namespace

std::optional<std::string> TablePair::published_rows(Side side) const {
  if (!only_published) return std::nullopt;
  const std::optional<Published>& sent = replicated.published[side];
  const std::optional<Published>& received = replicated.published[other(side)];
  if (sent && received) {
    if (!sent->row_filter || !received->row_filter_in_subscriber) return std::nullopt;
    return '(' + *sent->row_filter + ") OR (" + *received->row_filter_in_subscriber + ')';
  }
  if (received && received->copied_once) return '(' + *received->copied_once + ") IS NOT TRUE";
  return sent ? sent->row_filter : std::nullopt;
}

std::optional<std::string> TablePair::relevant_rows(Side side) const {
  const std::string not_excluded = "tableoid OPERATOR(pg_catalog.<>) ALL (" +
                                   quote_literal(array_text(excluded_members[side])) + "::oid[])";
  return all_of({published_rows(side), tables[side].user_rows,
                 excluded_members[side].empty() ? std::nullopt : std::optional(not_excluded)});
}

std::optional<std::string> TablePair::compared_rows(Side side) const {
  return all_of({where, relevant_rows(side)});
}

// A condition that the user did not write must not find an overload on the user's path. And only
// under the pinned path do names such as regclass values come with their schemas.
bool TablePair::pins_search_path() const {
  const auto holds_names = [](const Column& column) {
    return column.type.holds(&Type::is_object_name);
  };
  return (!where && std::ranges::any_of(tables[kSource].columns, holds_names)) ||
         std::ranges::any_of(kSides, [&](Side side) {
           return tables[side].user_rows ||
                  has_implicit_equality(published_rows(side).value_or(""));
         });
}

void set_search_path(Connection& connection, const TablePair& pair) {
  if (pair.pins_search_path()) return connection.pin_search_path();
  connection.use_user_search_path(/*with_extension=*/pair.where.has_value());
}

}  // namespace hellpk::cli

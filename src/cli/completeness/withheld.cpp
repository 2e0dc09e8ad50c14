#include "cli/completeness/withheld.h"

#include "cli/base/text.h"

namespace hellpk::cli {

std::optional<std::string> withheld(const TablePair& pair) {
  const auto& [from_source, from_target] = pair.replicated.published;
  if (!from_source && !from_target) {
    const bool is_table = pair.tables[kSource].kind == 'r' || pair.tables[kSource].kind == 'p';
    return is_table && pair.replicated.has_publisher ? std::optional("the table") : std::nullopt;
  }
  const Published& published = from_source ? *from_source : *from_target;
  std::vector<std::string> parts;
  if (published.row_filter) parts.emplace_back("some rows");
  for (const Column& column : pair.tables[from_source ? kTarget : kSource].columns) {
    // The subscriber computes a generated column for itself.
    if (published.withheld_columns.contains(column.name) && !column.generated)
      parts.push_back("column " + column.quoted);
  }
  return parts.empty() ? std::nullopt : std::optional(join(parts));
}

}  // namespace hellpk::cli

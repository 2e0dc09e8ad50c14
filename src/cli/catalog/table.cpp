#include "cli/catalog/table.h"

namespace hellpk::cli {

void Table::leave_out_heirs() {
  without_heirs = true;
  members = {oid};
}

std::vector<std::string> Table::leaves() const {
  std::vector<std::string> oids = members;
  std::erase_if(oids, [&](const std::string& member) {
    return (member == oid ? kind : descendants.at(member).kind) == 'p';
  });
  return oids;
}

std::vector<std::string> Table::relatives() const {
  std::vector<std::string> oids = members;
  oids.insert(oids.end(), ancestors.begin(), ancestors.end());
  oids.insert(oids.end(), sources.begin(), sources.end());
  return oids;
}

const Column* Table::find(const std::string& column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

}  // namespace hellpk::cli

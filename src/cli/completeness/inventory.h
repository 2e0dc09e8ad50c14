// The users' relations on both sides, paired by name.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/catalog/relations.h"
#include "cli/catalog/selection.h"

namespace hellpk::cli {

// Of an extension's relations, only those whose contents a dump carries are items.
struct Item : Relation {
  bool selected = true;  // A sequence is listed even if not, as a selected table may use it.
};

// At least one of them is there.
using Namesakes = Both<std::optional<Item>>;

class Inventory {
 public:
  // `condition` is that of list_relations(). Partitions go with their root.
  Inventory(const Databases& databases, const Selection& selection,
            const Both<std::string>& condition = {"true", "true"});

  // In the order of their names.
  const std::vector<Namesakes>& all() const { return all_; }
  // Null if the relation is not selected.
  const Namesakes* find(Side side, const std::string& oid) const;
  // The names of those that --exclude-table matches.
  const std::vector<std::string>& excluded() const { return excluded_; }

 private:
  std::vector<std::string> excluded_;
  std::vector<Namesakes> all_;
  Both<std::map<std::string, size_t>> by_oid_;
};

}  // namespace hellpk::cli

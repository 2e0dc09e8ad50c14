// The users' relations on both sides, paired by name.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/catalog/selection.h"

namespace hellpk::cli {

struct Relation {
  std::string oid;
  std::string name;  // quoted, with its schema
  char kind = 0;     // pg_class.relkind
  std::string root;  // of a partition: the OID of the table at the top
  bool populated = true;
  bool readable = true;
  bool unlogged_on_standby = false;  // and so has no contents
  bool of_extension = false;         // one whose contents a dump carries; no other is listed
  bool selected = true;  // A sequence is listed even if not, as a selected table may use it.

  // Such as "table" or "materialized view".
  std::string noun() const;
};

// At least one of them is there.
using Namesakes = Both<std::optional<Relation>>;

class Inventory {
 public:
  // `condition` is on pg_class c and pg_namespace n. It is not asked of partitions, which go with
  // their root.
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

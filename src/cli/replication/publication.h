// Which rows, columns and kinds of change a publisher sends to a subscriber.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/catalog/table.h"

namespace hellpk::cli {

struct Published {
  // The rows that the subscriber should have; nothing stands for all. Where partitions differ in
  // that, the first goes by their OIDs in the publisher, and the second by their names.
  std::optional<std::string> row_filter;
  std::optional<std::string> row_filter_in_subscriber;
  // Any further rows that the subscriber may have from its first copy, but is sent no inserts of.
  std::optional<std::string> copied_once;
  std::set<std::string> withheld_columns;
  // Whether it is sent such changes for all the rows that it should have.
  bool inserts = true;
  bool updates = true;
  bool deletes = true;
  bool truncates = true;

  bool sends_every_change() const { return inserts && updates && deletes && truncates; }
};

class Publications {
 public:
  // `names` is the text of an array.
  Publications(Connection& publisher, const std::string& names);

  // Nothing if they carry no part of the table.
  std::optional<Published> of(const Table& table) const;
  bool carry_part_of(const std::string& oid) const { return carried_.contains(oid); }

 private:
  enum Action { kInsert, kUpdate, kDelete, kTruncate, kActions };

  // A table that stores rows. A set of filters selects the rows that pass any of them.
  struct Leaf {
    std::string name;
    std::set<std::string> copied_rows;
    std::array<std::set<std::string>, kActions> filters;
    std::array<bool, kActions> sends{};
    std::set<std::string> withheld_columns;

    const std::set<std::string>& kept_rows() const;
    bool sends_all(Action action) const;
  };

  std::set<std::string> carried_;  // the OIDs of the leaves, and of what they are partitions of
  std::map<std::string, Leaf> leaves_;  // by OID
};

}  // namespace hellpk::cli

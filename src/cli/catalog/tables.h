// Reads the definitions of tables from the catalog.
#pragma once

#include "cli/catalog/table.h"

namespace hellpk::cli {

// Describes any number of tables in one round trip, or two.
class Tables {
 public:
  Tables(Connection& connection, const std::vector<std::string>& oids);

  // Throws unless the table is still there, and the user may read every row.
  const Table& at(const std::string& oid) const;

 private:
  // Those that make the better key sort first.
  struct Index {
    int rank;  // 0 for the primary key, 1 for the replica identity, and otherwise 2
    size_t width;
    std::vector<int64_t> columns;  // their numbers
    int64_t oid;
    std::string table;
    std::vector<int64_t> classes;
    bool is_unique;
    bool is_btree;

    auto operator<=>(const Index&) const = default;
  };

  struct IndexedColumn {
    Column* column;
    std::string operator_class;
  };

  void add_tables(const Result& answer);
  void add_conditions(const Result& answer);
  void add_columns(const Result& answer);
  void add_indexes(const Result& answer, const Types& types);
  void add_index(const Index& index, const Types& types);
  void add_relatives(const Result& answer);
  void add_inherited_keys(const Result& answer);
  void add_operators(const Result& answer);
  void add_types(const Types& types);

  const Connection& connection_;
  std::map<std::string, Table> tables_;
  std::map<std::string, std::string> problems_;
  // What the second round trip is to ask about.
  std::vector<std::string> with_relatives_;
  std::vector<std::string> heirs_;
  std::vector<IndexedColumn> unknown_operators_;
};

}  // namespace hellpk::cli

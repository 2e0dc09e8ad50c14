// Chooses a pair of tables' key and compared columns.
#pragma once

#include "cli/compare/plan.h"

namespace hellpk::cli {

// Splits at each `separator` outside double quotes, and trims the pieces.
std::vector<std::string> split_outside_quotes(const std::string& text, char separator);

// Whether --exclude-columns names a column that is called so.
bool is_excluded_column(const CompareOptions& options, const std::string& name);

class ColumnChooser {
 public:
  ColumnChooser(const Databases& databases, const CompareOptions& options);

  // Leaves only the compared columns in the pair's tables. Throws if they cannot be compared.
  // Returns those that it passed over because only one side has them.
  std::vector<std::string> choose(TablePair& pair);
  // Throws if an option names a table or a column that no pair had.
  void check_all_used() const;

 private:
  using Names = std::vector<std::string>;

  Names key_columns(const Both<Table>& tables, const Names& left_out);
  Names excluded_columns(const Both<Table>& tables);

  const Databases& databases_;
  const bool skips_unpaired_;
  Names key_;
  std::map<std::string, Names> table_keys_;  // by the table's OID in SOURCE
  const Names chosen_;
  const Names excluded_;
  std::set<std::string> unused_exclusions_;
  std::map<std::string, std::string> unused_keys_;  // the table as typed, by OID
};

}  // namespace hellpk::cli

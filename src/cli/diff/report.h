// The lines that diff prints, as text or as JSON.
#pragma once

#include "cli/compare/rows.h"

namespace hellpk::cli {

class Report {
 public:
  Report(const TablePair& pair, bool json);

  // With `rows`, also shows the values that differ.
  void add(const Difference& difference, const Both<Row>* rows = nullptr);
  void flush();

 private:
  void add_text(const Difference& difference, const Both<Row>* rows);
  void add_json(const Difference& difference, const Both<Row>* rows);
  std::vector<size_t> differing_columns(const Both<Row>& rows) const;

  const bool json_;
  const size_t key_size_;
  std::string table_;
  std::vector<std::string> columns_;
  std::string pending_;
};

}  // namespace hellpk::cli

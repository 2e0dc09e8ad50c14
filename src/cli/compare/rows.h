// Looks rows up by the keys that a comparison gave.
#pragma once

#include <functional>
#include <map>

#include "cli/compare/row_sql.h"

namespace hellpk::cli {

// For rows looked up under the snapshots of the comparison. Throws unless they differ as it found.
void check_found(const TablePair& pair, const Difference& difference, const Both<Row>& rows);

class RowReader {
 public:
  RowReader(const Databases& databases, const TablePair& pair);

  // Calls `visit` with each difference's index and rows, in order. It holds one row at a time.
  void read(const Differences& differences, bool with_values,
            const std::function<void(size_t, Both<Row>&)>& visit) const;
  void read(Side side, const Differences& differences, bool with_values,
            const std::function<void(size_t, Row)>& visit) const;

  // For rows that a lookup no longer finds, by Row::tuple(). Throws if one is still in the table.
  void check_gone(Side side, const std::map<std::string, Key>& vanished) const;

  const RowSql& sql(Side side) const { return sql_[side]; }

 private:
  class Stream;

  const Databases& databases_;
  const TablePair& pair_;
  Both<RowSql> sql_;
};

}  // namespace hellpk::cli

#include "cli/db/result.h"

#include <libpq-fe.h>

namespace hellpk::cli {

Result::Result(pg_result* result) : result_(result, PQclear) {}

int Result::rows() const { return PQntuples(result_.get()); }

unsigned Result::type(int column) const { return PQftype(result_.get(), column); }

bool Result::is_null(int row, int column) const { return PQgetisnull(result_.get(), row, column); }

std::string_view Result::view(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

std::optional<std::string> Result::optional_text(int row, int column) const {
  return is_null(row, column) ? std::nullopt : std::optional(text(row, column));
}

std::vector<std::string> Result::column(int column) const {
  std::vector<std::string> texts(rows());
  for (int row = 0; row < rows(); ++row) texts[row] = view(row, column);
  return texts;
}

}  // namespace hellpk::cli

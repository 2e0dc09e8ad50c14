// What a server answers: rows, or an error.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

struct pg_result;

namespace hellpk::cli {

// Begins with the connection's label, and never holds a password.
class DatabaseError : public std::runtime_error {
 public:
  explicit DatabaseError(const std::string& message, std::string sqlstate = "")
      : std::runtime_error(message), sqlstate_(std::move(sqlstate)) {}

  // Empty when the server reported nothing, as when the connection broke.
  const std::string& sqlstate() const { return sqlstate_; }

 private:
  std::string sqlstate_;
};

class Result {
 public:
  explicit Result(pg_result* result);

  // Stands for a statement of a pipeline that failed.
  explicit Result(const DatabaseError& error) : Result(nullptr) { error_ = error.what(); }

  const std::optional<std::string>& error() const { return error_; }
  int rows() const;
  unsigned type(int column) const;  // its OID
  bool is_null(int row, int column) const;
  // NULL reads as the empty string. A view lasts as long as the result.
  std::string_view view(int row, int column) const;
  std::string text(int row, int column) const { return std::string(view(row, column)); }
  std::optional<std::string> optional_text(int row, int column) const;
  std::vector<std::string> column(int column) const;
  bool boolean(int row, int column) const { return view(row, column) == "t"; }
  int64_t integer(int row, int column) const { return std::stoll(text(row, column)); }

 private:
  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
  std::optional<std::string> error_;
};

}  // namespace hellpk::cli

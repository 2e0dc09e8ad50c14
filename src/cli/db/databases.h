// SOURCE and TARGET, and ways to keep both busy at once.
#pragma once

#include <array>
#include <future>

#include "cli/db/connection.h"

namespace hellpk::cli {

enum Side { kSource = 0, kTarget = 1 };
inline constexpr std::array kSides{kSource, kTarget};
constexpr Side other(Side side) { return side == kSource ? kTarget : kSource; }
constexpr const char* label_of(Side side) { return side == kSource ? "SOURCE" : "TARGET"; }

template <typename T>
using Both = std::array<T, 2>;

// Calls `work` for each side on a thread of its own. It is for short jobs: an error on one side
// waits for the other.
template <typename Work>
auto on_both_sides(Work work) -> Both<decltype(work(kSource))> {
  auto target = std::async(std::launch::async, work, kTarget);
  return {work(kSource), target.get()};
}

class Databases {
 public:
  Databases(const Both<std::string>& conninfo, int wait_seconds);

  Connection& operator[](Side side) const { return *connections_[side]; }
  bool are_open() const { return (*this)[kSource].is_open() && (*this)[kTarget].is_open(); }
  // Whether both connections lead to one database of one running server.
  bool are_one() const { return (*this)[kSource].identity() == (*this)[kTarget].identity(); }
  // Replication and dumps copy text to or from a SQL_ASCII database byte for byte, whereas the
  // extension would hash the other side's as UTF-8. Where that matters, neither connection
  // converts.
  bool as_bytes() const { return encoded_side_.has_value(); }
  // The user's text as the connections take it.
  std::string from_utf8(const std::string& typed) const;

  // The results of the queries sent to both sides. An error on either is thrown at once.
  Both<Result> receive() const;
  // The same statement on both sides at once.
  Both<Result> query(const std::string& sql, const Parameters& parameters = {}) const;

 private:
  Both<std::unique_ptr<Connection>> connections_;
  std::optional<Side> encoded_side_;
};

}  // namespace hellpk::cli

// SOURCE and TARGET, and ways to keep both busy at once.
#pragma once

#include <array>
#include <future>

#include "cli/db/connection.h"
#include "cli/db/patience.h"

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
  Databases(const Both<std::string>& conninfo, int wait_seconds, bool may_use_extension = true);
  // One more connection to each.
  Databases(SameDatabase, const Databases& first);

  Connection& operator[](Side side) const { return *connections_[side]; }
  bool are_open() const { return (*this)[kSource].is_open() && (*this)[kTarget].is_open(); }
  // Whether both connections lead to one database of one running server.
  bool are_one() const { return (*this)[kSource].identity() == (*this)[kTarget].identity(); }
  // Whether both sides have the extension, and it is to be used.
  bool have_extension() const { return have_extension_; }
  // Whether the built-in hash functions give the expected results on both sides.
  bool have_known_hashes() const { return have_known_hashes_; }
  // Whether a copy of a text has the same bytes. Replication and dumps convert nothing between
  // equal encodings, nor to or from SQL_ASCII.
  bool have_same_bytes() const { return have_same_bytes_; }
  // Whether it has, and a conversion to UTF-8, such as the extension makes, could then mislead.
  bool must_not_convert() const { return must_not_convert_; }
  // Shared by all the connections of a run.
  Patience& patience() const { return *patience_; }

  // The results of the queries sent to both sides. An error on either is thrown at once.
  Both<Result> receive() const;
  // The same statement on both sides at once.
  Both<Result> query(const std::string& sql, const Parameters& parameters = {}) const;
  // The same short script on both sides at once.
  Both<Result> execute(const std::string& script) const;
  // Stops whatever either side is running.
  void abandon() const;

 private:
  std::shared_ptr<Patience> patience_;
  bool have_extension_ = false;
  bool have_known_hashes_ = false;
  bool have_same_bytes_ = false;
  bool must_not_convert_ = false;
  Both<std::unique_ptr<Connection>> connections_;
};

}  // namespace hellpk::cli

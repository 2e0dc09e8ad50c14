// A key whose rows differ, and how it is shown.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/db/databases.h"

namespace hellpk::cli {

// A missing row is only in SOURCE, an extra one only in TARGET.
enum Kind { kMissing, kExtra, kChanged };
inline constexpr std::array kKindNames{"missing", "extra", "changed"};

// The texts of a row's key. For a table with no key they are the whole row's, and may be NULL.
using Key = std::vector<std::optional<std::string>>;

struct Difference {
  Kind kind = kChanged;
  Key key;
  // Set by a recheck: while both rows keep these versions, no change to the key is in flight.
  std::optional<Both<std::string>> settled_versions;
  // Set for a recheck: Row::tuple() of the rows that were compared.
  Both<std::string> compared_tuples{};
  // For a table with no key: how many more copies of the row one side has, and RowSql::hash().
  int64_t count = 1;
  int64_t row_hash = 0;
};
using Differences = std::vector<Difference>;

// The most differences that are held, and looked up, at once.
inline constexpr int kBatchRows = 10000;

// In a table with no key, it stands for all the copies of a row.
struct Row {
  bool exists = false;
  bool selected = false;  // exists, and passes --where
  // These are empty unless the row is selected.
  int64_t copies = 0;
  std::string address;  // its ctid, unless it is in a view or has no key
  std::string version;
  bool claimed = false;  // a transaction has locked this version, or begun to replace it
  std::string digest;
  std::vector<std::optional<std::string>> values;

  // Equal for two rows that agree.
  std::string content() const {
    return copies > 1 ? digest + '*' + std::to_string(copies) : digest;
  }
  // Tells this version of the row from all others, and begins with where to find it.
  std::string tuple() const {
    return address.empty() ? "" : address + ' ' + version + ' ' + digest;
  }
};

// Nothing if the rows agree.
inline std::optional<Kind> kind_of_difference(const Both<Row>& rows) {
  const auto& [source, target] = rows;
  if (source.content() == target.content()) return std::nullopt;
  return source.copies > target.copies   ? kMissing
         : source.copies < target.copies ? kExtra
                                         : kChanged;
}

struct Tally {
  std::array<int64_t, 3> kinds{};
  int64_t lag = 0;                           // differed only until replication caught up
  int64_t unverified = 0;                    // neither seen to agree nor shown to differ
  std::vector<std::string> unverified_keys;  // the first few, for display

  void add(const Differences& differences);
  void add_unverified(const Differences& candidates);
  int64_t total() const { return kinds[kMissing] + kinds[kExtra] + kinds[kChanged]; }
  // "equal", or "1 missing, 0 extra, 2 changed", and then perhaps ", 1 not verified".
  std::string text() const;
};

std::string json_string(const std::string& text);
// The text as it is if it is one plain word, and otherwise in quotes.
std::string display(const std::string& text);
// One value, or several as (a,b).
std::string display(const Key& key);

}  // namespace hellpk::cli

// What became of everything that diff looked at: the totals, the exit status and the --report file.
#pragma once

#include <chrono>
#include <fstream>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <set>

#include "cli/command.h"
#include "cli/compare/difference.h"
#include "cli/compare/options.h"
#include "cli/completeness/finding.h"

namespace hellpk::cli {

enum class Status { kEqual, kDifferent, kNotCompared };

// The only reasons for which something may go uncompared while the exit status is 0.
enum class Skip { kExcluded, kUnpublished, kUnlogged };

// The rows of a table or a materialized view.
struct TableResult {
  std::string name;
  Tally tally{};
  std::optional<std::string> error{};
  Both<int64_t> rows{};
  Both<std::string> methods{};  // by which each side was read
  std::optional<std::string> withheld{};
  double seconds = 0;

  Status status() const;
};

// One of the checks beyond rows.
struct CheckResult {
  std::string name;  // such as "sequences"
  Outcome outcome{};
  Tally unlisted{};  // differences that are too many to keep as findings
  double seconds = 0;

  int64_t differences() const { return std::ssize(outcome.findings) + unlisted.total(); }
  Status status() const;
};

class Summary {
 public:
  // Empties the report file at once, so that an earlier run's is never taken for this one's.
  explicit Summary(const DiffOptions& options);
  ~Summary();

  // For the report. Call it just before the snapshots are taken.
  void note_servers(const Databases& databases);
  void add(TableResult table) { tables_.push_back(std::move(table)); }
  void add(CheckResult check) { checks_.push_back(std::move(check)); }
  void skip(Skip reason, const std::vector<std::string>& names);
  // For what the user should hear of even when the exit status is 0. It is noted at once.
  void warn(const std::string& text);

  ExitStatus finish();
  // For a run that an error has ended.
  void abandon(const std::string& error);

 private:
  int64_t count(Status status) const;
  bool has(Status status) const;
  std::string verdict() const;
  void note_totals() const;
  void write_report(ExitStatus status, const std::optional<std::string>& error);

  const DiffOptions& options_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::ofstream report_;
  std::unique_ptr<nlohmann::ordered_json> servers_;
  std::vector<TableResult> tables_;
  std::vector<CheckResult> checks_;
  std::map<Skip, std::set<std::string>> skipped_;
  std::vector<std::string> warnings_;
};

}  // namespace hellpk::cli

#include "cli/diff/report.h"

#include "cli/base/console.h"

namespace hellpk::cli {
namespace {

constexpr size_t kFlushBytes = 1 << 16;

}  // namespace

Report::Report(const TablePair& pair, bool json)
    : json_(json),
      key_size_(pair.is_keyless() ? pair.tables[kSource].columns.size() : pair.key_size),
      table_(json ? json_string(pair.name()) : on_one_line(pair.name())) {
  for (const Column& column : pair.tables[kSource].columns) {
    columns_.push_back(json ? json_string(column.name) : on_one_line(column.quoted));
  }
}

void Report::add(const Difference& difference, const Both<Row>* rows) {
  for (int64_t copy = 0; copy < difference.count; ++copy) {
    json_ ? add_json(difference, rows) : add_text(difference, rows);
    if (pending_.size() >= kFlushBytes) flush();
  }
}

void Report::flush() {
  print(pending_);
  pending_.clear();
}

std::vector<size_t> Report::differing_columns(const Both<Row>& rows) const {
  const auto& [source, target] = rows;
  std::vector<size_t> columns;
  for (size_t i = key_size_; i < columns_.size(); ++i) {
    if (source.selected != target.selected ||
        (source.selected && source.values[i] != target.values[i])) {
      columns.push_back(i);
    }
  }
  return columns;
}

void Report::add_text(const Difference& difference, const Both<Row>* rows) {
  pending_.append(kKindNames[difference.kind]).append(" ").append(table_).append(" ");
  pending_.append(display(difference.key)).append("\n");
  if (!rows) return;
  for (const size_t column : differing_columns(*rows)) {
    pending_.append("  ").append(columns_[column]).append(":");
    for (const Side side : kSides) {
      if (!(*rows)[side].selected) continue;
      const auto& value = (*rows)[side].values[column];
      pending_.append(" ")
          .append(label_of(side))
          .append(" ")
          .append(value ? display(*value) : "NULL");
    }
    pending_ += '\n';
  }
}

void Report::add_json(const Difference& difference, const Both<Row>* rows) {
  const auto add_member = [&](size_t column, const std::optional<std::string>& value) {
    pending_.append(pending_.back() == '{' ? "" : ",")
        .append(columns_[column])
        .append(":")
        .append(value ? json_string(*value) : "null");
  };
  pending_.append(R"({"difference":")").append(kKindNames[difference.kind]);
  pending_.append(R"(","table":)").append(table_).append(R"(,"key":{)");
  for (size_t i = 0; i < key_size_; ++i) add_member(i, difference.key[i]);
  for (const Side side : kSides) {
    if (!rows || !(*rows)[side].selected) continue;
    pending_ += side == kSource ? R"(},"source":{)" : R"(},"target":{)";
    for (const size_t column : differing_columns(*rows))
      add_member(column, (*rows)[side].values[column]);
  }
  pending_ += "}}\n";
}

}  // namespace hellpk::cli

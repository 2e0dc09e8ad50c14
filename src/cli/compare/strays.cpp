#include "cli/compare/strays.h"

#include "cli/compare/rows.h"

namespace hellpk::cli {

void Strays::add(const Differences& findings) {
  for (const Difference& finding : findings)
    findings_.emplace_back(std::stoll(finding.key[0].value_or("")), finding.kind);
}

void Strays::resolve(const Databases& databases, const TablePair& pair, const Consumer& consume) {
  std::ranges::sort(findings_);
  for (size_t i = 0; i < findings_.size();) {
    Differences batch;
    Differences doubtful;
    std::vector<size_t> positions;  // of those in the batch
    for (; i < findings_.size() && batch.size() < kBatchRows; ++i) {
      const auto [key, kind] = findings_[i];
      const bool is_on_both_sides = kind == kMissing && i + 1 < findings_.size() &&
                                    findings_[i + 1] == std::pair{key, kExtra};
      batch.push_back({is_on_both_sides ? kChanged : kind, {std::to_string(key)}, std::nullopt});
      if (!is_on_both_sides) continue;
      doubtful.push_back(batch.back());
      positions.push_back(batch.size() - 1);
      ++i;
    }
    RowReader(databases, pair)
        .read(doubtful, /*with_values=*/false, [&](size_t n, const Both<Row>& rows) {
          if (rows[kSource].exists && !kind_of_difference(rows)) {
            batch[positions[n]].count = 0;
          } else {
            check_found(pair, doubtful[n], rows);
          }
        });
    std::erase_if(batch, [](const Difference& difference) { return difference.count == 0; });
    if (!batch.empty()) consume(batch);
  }
}

}  // namespace hellpk::cli

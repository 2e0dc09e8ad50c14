#include "pg/tree/effort.h"

#include "pg/base/compat.h"

extern "C" {
#include <optimizer/cost.h>
#include <utils/builtins.h>
#include <utils/bytea.h>
#include <utils/float.h>
}

namespace hellpk::pg::tree {
namespace {

// Effort is counted in rows of a sequential scan, some 50 ns each.
constexpr int64 kRowByIndex = 3;
constexpr int64 kDescent = 30;
constexpr int64 kLogPage = 300;
constexpr int64 kPartition = 300;  // to judge it and open it
constexpr int64 kPlanning = 600;
constexpr int64 kUsualLeaf = 40;

// A comparison that is this short is lost among its round trips.
constexpr int64 kNegligibleComparison = 100'000;

int64 rows_within(Tree& tree, const KeyRange& range) {
  int64 rows = 0;
  tree.cover(
      range, Need::kFingerprints, [&](const Summary& whole) { rows += whole.fingerprint.count; },
      [&](const Entry& leaf, const KeyRange&) {
        rows += leaf.summary.fingerprint.count / 2;
        return true;
      });
  return rows;
}

// A read asks each partition whether its extent meets the range, and descends into those that do.
int64 effort_to_reach_leaf(const Header& header) {
  return header.partitions / 4 + header.overlap * kDescent;
}

// At most, without loading a node.
int64 most_effort_on_leaves(const Tree& tree, Need need) {
  const Entry& root = tree.root;
  const int64 leaves = need == Need::kStates         ? static_cast<int64>(root.changes.size())
                       : need == Need::kFingerprints ? root.unhashed
                                                     : root.unhashed + root.inserts;
  return leaves * (effort_to_reach_leaf(*tree.header()) + kUsualLeaf * kRowByIndex) +
         (leaves > 0 ? root.inserts * kRowByIndex : 0);
}

bool leaves_cost_less_than(int64 limit, Tree& tree, const KeyRange& range, Need need) {
  if (most_effort_on_leaves(tree, need) <= limit) return true;
  int64 effort = 0;
  tree.cover(
      range, need, [](const Summary&) {},
      [&](const Entry& leaf, const KeyRange&) {
        effort +=
            effort_to_reach_leaf(*tree.header()) + leaf.summary.fingerprint.count * kRowByIndex;
        return effort <= limit;
      });
  return effort <= limit;
}

// PostgreSQL takes quote_ident() and a cast of a float or a bytea to text for immutable, and so
// allows them in a virtual column. The tree has that column as the default settings print it.
bool session_may_see_other_values(Relation table) {
  if (extra_float_digits > 0 && bytea_output == BYTEA_OUTPUT_HEX && !quote_all_identifiers)
    return false;
  for (int position = 0; position < RelationGetDescr(table)->natts; ++position) {
    if (virtual_column_expression(table, position) != nullptr) return true;
  }
  return false;
}

}  // namespace

Source choose_source(Tree& tree, const KeyRange& range, Question question) {
  if (tree.state() != State::kReady || session_may_see_other_values(tree.table))
    return Source::kScan;
  const int64 partitions = tree.header()->partitions;
  const bool is_bounded = !range.lower.empty() || !range.upper.empty();
  // The planner may pass over most partitions, and a tree looks at all.
  const int64 entry_fee =
      tree.log().pages() * kLogPage + (is_bounded ? (partitions - 1) * kPartition : 0);

  std::optional<int64> rows;
  const auto scan_effort = [&] {
    if (!rows) rows = rows_within(tree, range);
    return question == Question::kFingerprint ? kPlanning + *rows
           : question == Question::kAggregate ? kPlanning + *rows * kRowByIndex
                                              : kNegligibleComparison + *rows * kRowByIndex;
  };
  // The fee is lost if the log then shows that too many rows must be read, so it must be small.
  if (enable_seqscan && entry_fee > 0 && 2 * entry_fee > scan_effort()) {
    if (question != Question::kFingerprint || partitions > 1 || *rows > kPlanning)
      return Source::kScan;
    tree.judge();
    return tree.state() == State::kReady ? Source::kIndex : Source::kScan;
  }
  tree.judge();
  tree.read_log();
  if (tree.state() != State::kReady) return Source::kScan;
  const Need need = question == Question::kAggregate ? Need::kStates : Need::kFingerprints;
  if (!enable_seqscan || most_effort_on_leaves(tree, need) <= kPlanning) return Source::kTree;
  if (!is_bounded) rows = tree.root.summary.fingerprint.count;
  return leaves_cost_less_than(scan_effort(), tree, range, need) ? Source::kTree : Source::kScan;
}

bool prefers_merging(Tree& tree, Need need) {
  if (tree.state() != State::kReady) return false;
  const auto build_effort = [&] { return tree.root.summary.fingerprint.count * kRowByIndex; };
  // A merge decodes the log and then sorts it down the tree, which takes twice as long again.
  const int64 log_effort = tree.log().pages() * kLogPage * 3;
  if (enable_seqscan && log_effort > build_effort()) return false;
  tree.read_log();
  return tree.state() == State::kReady &&
         (!enable_seqscan || leaves_cost_less_than(build_effort() - log_effort, tree, {}, need));
}

}  // namespace hellpk::pg::tree

#include "pg/tree/rewriter.h"

#include "pg/base/allocate.h"
#include "pg/tree/leaf_cutter.h"
#include "pg/tree/yield.h"

namespace hellpk::pg::tree {
namespace {

// The tree grows from the left, so only nodes along its right edge may have fewer than the least.
constexpr size_t kLeastEntries = 8;
constexpr size_t kUsualEntries = 24;
constexpr size_t kMostEntries = 36;
constexpr int kMostLevels = 24;

// Walks the old tree in key order and appends its pieces to a new one that grows from the left.
// A piece goes in whole if it is up to date and all that came before it can be closed off without
// leaving a node too small; otherwise it is opened. That one rule splits, merges and rebalances.
class Rewriter {
 public:
  Rewriter(Tree& tree, Successor& successor)
      : tree_(tree),
        successor_(successor),
        header_(successor.header),
        cutter_(tree, tree.monoids()),
        states_(tree.monoids()) {}

  // `level` counts the levels of nodes below the entry.
  void append(Entry& entry, int level) {
    yield_point();
    if (level < 0 || level >= kMostLevels || entry.is_leaf() != (level == 0)) {
      report_damage("Its leaves lie at different depths.");
    }
    const bool is_kept = entry.changes.empty() && (level == 0 || !successor_.moves_nodes());
    if (is_kept && close_below(level)) return push(entry.summary, level);
    if (entry.is_leaf()) {
      const auto emit = [&](const Summary& leaf) { push(leaf, 0); };
      const Need need = need_of_refresh(tree_);
      return need == Need::kStates || entry.needs_rows(need) ? cutter_.add_rows_of(entry, emit)
                                                             : cutter_.add_summary_of(entry, emit);
    }
    for (Entry& child : tree_.children(entry)) append(child, level - 1);
    header_.node_bytes -= entry.node->stored_bytes;
    Tree::release(entry);
  }

  void finish() {
    cutter_.cut([&](const Summary& leaf) { push(leaf, 0); });
    header_.root = {{}, {}, copy_of(states_.take_states())};
    header_.height = 0;
    for (int level = 0; level <= top_; ++level) {
      if (level == top_ && open_[level].count == 1) {
        header_.root = open_[level].entries[0];
        header_.height = level;
      } else if (open_[level].count > 0) {
        write_node(level, open_[level].count);
      }
    }
  }

 private:
  // The entries of the rightmost node of a level, which is not yet written. They own their bytes.
  struct OpenNode {
    size_t count;
    Summary entries[kMostEntries + 1];
  };

  bool close_below(int level) {
    if (cutter_.wants_more_rows()) return false;
    cutter_.cut([&](const Summary& leaf) { push(leaf, 0); });
    for (int below = 0; below < level; ++below) {
      const size_t count = open_[below].count;
      if (count > 0 && count < kLeastEntries) return false;
      if (count > 0) write_node(below, count);
    }
    return true;
  }

  void push(Summary summary, int level) {
    in_context(tree_.memory, [&] {
      summary.key = copy_of(summary.key);
      summary.states = copy_of(summary.states);
    });
    OpenNode& node = open_[level];
    node.entries[node.count++] = summary;
    top_ = std::max(top_, level);
    if (node.count > kMostEntries) write_node(level, kUsualEntries);
  }

  // Writes the first `count` entries of a level's open node as a node of their own.
  void write_node(int level, size_t count) {
    Assert(count > 0 && count <= kMostEntries && count <= open_[level].count);
    OpenNode& node = open_[level];
    const std::span<Summary> entries(node.entries, count);
    Summary parent{entries[0].key, {}, {}};
    stored_.clear();
    stored_.put_leb128(count);
    for (const Summary& entry : entries) {
      put_summary(entry, &entry != entries.data(), stored_);
      parent.fingerprint += entry.fingerprint;
      states_.add_states(entry.states);
    }
    parent.states = states_.take_states();
    parent.node = successor_.write_node(stored_.bytes());
    header_.node_bytes += stored_.size() + kRecordOverhead;
    push(parent, level + 1);

    for (const Summary& entry : entries) {
      pfree(const_cast<uint8*>(entry.key.data()));
      pfree(const_cast<uint8*>(entry.states.data()));
    }
    std::copy(node.entries + count, node.entries + node.count, node.entries);
    node.count -= count;
  }

  Tree& tree_;
  Successor& successor_;
  Header& header_;
  LeafCutter cutter_;
  Accumulator states_;
  ByteBuffer stored_;
  std::span<OpenNode> open_ = make_array<OpenNode>(kMostLevels + 1);
  int top_ = 0;
};

}  // namespace

Need need_of_refresh(const Tree& tree) {
  return tree.monoids().all.empty() ? Need::kLeaves : Need::kStates;
}

void rewrite_nodes(Tree& tree, Successor& successor) {
  in_context(tree.memory, [&] {
    Rewriter rewriter(tree, successor);
    rewriter.append(tree.root, successor.header.height);
    rewriter.finish();
  });
}

}  // namespace hellpk::pg::tree

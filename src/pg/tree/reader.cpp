#include "pg/tree/reader.h"

#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/table/read_access.h"
#include "pg/tree/effort.h"
#include "pg/tree/leaf_cutter.h"

extern "C" {
#include <miscadmin.h>
}

namespace hellpk::pg::tree {
namespace {

// A message visits keys in order, so few are needed, and a new backend pays for each page it
// touches.
constexpr int kMostCachedNodes = 32;

KeyPrefix decode_key(const Tree& tree, Bytes stored) {
  ByteReader in{stored};
  return stored.empty() ? KeyPrefix{}
                        : in_context(tree.memory, [&] { return tree.layout.take(in); });
}

}  // namespace

Reader* Reader::open(Oid table, Snapshot snapshot) {
  lock_for_reading(table);
  Tree* tree = Tree::open(table, snapshot);
  if (tree == nullptr) return nullptr;
  if (choose_source(*tree, {}, Question::kComparison) != Source::kTree) {
    tree->close();
    return nullptr;
  }
  return in_context(tree->memory, [&] {
    auto* reader = make<Reader>(Reader(tree));
    tree->rows();  // whose open relations keep this session from truncating them meanwhile
    reader->bring_up_to_date(tree->root);
    return reader;
  });
}

void Reader::close() { tree_->close(); }

// In memory only. The nodes that this changes stay loaded.
void Reader::bring_up_to_date(Entry& entry) {
  check_stack_depth();
  if (!entry.needs_rows(Need::kFingerprints)) return;
  if (entry.is_leaf()) return recut(entry);
  entry.summary.fingerprint = {};
  for (Entry& child : tree_->children(entry)) {
    bring_up_to_date(child);
    entry.summary.fingerprint += child.summary.fingerprint;
  }
}

// A leaf may have grown by thousands of rows, so it gets leaves of its own.
void Reader::recut(Entry& leaf) {
  if (cutter_ == nullptr) {
    cutter_ = in_context(tree_->memory, [&] { return make<LeafCutter>(*tree_, Monoids{}); });
  }
  List* pieces = NIL;
  leaf.unhashed = leaf.inserts = 0;
  leaf.summary.fingerprint = {};
  const auto keep = [&](const Summary& piece) {
    leaf.summary.fingerprint += piece.fingerprint;
    in_context(tree_->memory, [&] {
      pieces = lappend(pieces, make<Summary>(copy_of(piece.key), piece.fingerprint, Bytes{}));
    });
  };
  cutter_->add_rows_of(leaf, keep);
  cutter_->cut(keep);
  if (list_length(pieces) > 1) {
    leaf.node = in_context(tree_->memory, [&] {
      return make<Branch>(tree_->memory, make_array<Entry>(list_length(pieces)));
    });
    for (int i = 0; i < list_length(pieces); ++i) {
      Entry& entry = leaf.node->entries[i];
      entry = {*static_cast<Summary*>(list_nth(pieces, i)), leaf.range};
      if (i == 0) continue;
      entry.range.lower = leaf.node->entries[i - 1].range.upper =
          decode_key(*tree_, entry.summary.key);
    }
  }
  list_free_deep(pieces);
}

bool Reader::has_children(Entry& entry) {
  if (entry.is_leaf() && entry.needs_rows(Need::kLeaves)) recut(entry);
  return !entry.is_leaf() || entry.node != nullptr;
}

std::span<const Fingerprint> Reader::sums_before_children(Entry& entry) {
  const std::span<Entry> children = tree_->children(entry);
  Branch& node = *entry.node;
  if (node.before.empty()) {
    node.before = in_context(node.memory, [&] { return make_array<Fingerprint>(children.size()); });
    for (size_t i = 1; i < children.size(); ++i) {
      node.before[i] = node.before[i - 1] + children[i - 1].summary.fingerprint;
    }
    // What was learnt from rows could not be loaded again.
    if (!entry.is_leaf() && !entry.needs_rows(Need::kFingerprints) && children[0].is_leaf() &&
        std::none_of(children.begin(), children.end(),
                     [](const Entry& child) { return child.needs_rows(Need::kLeaves); })) {
      forgettable_ = in_context(tree_->memory, [&] { return lappend(forgettable_, &entry); });
    }
  }
  return node.before;
}

void Reader::forget_some_nodes() {
  if (list_length(forgettable_) < kMostCachedNodes) return;
  for (Entry* entry : Each<Entry*>(forgettable_)) {
    Tree::release(*entry);
  }
  list_free(std::exchange(forgettable_, NIL));
}

KeyPrefix Reader::bound(Key key) const {
  return {key, key != nullptr ? static_cast<size_t>(tree_->layout.count) : 0};
}

Fingerprint Reader::total() { return tree_->root.summary.fingerprint; }

// A message's keys ascend, several to a leaf, so this goes on from the last one if it can.
Fingerprint Reader::read_up_to(KeyPrefix key, KeyPrefix start, Fingerprint sum) {
  if (last_key_.size() > 0) {
    ByteReader stored{last_key_.bytes()};
    const KeyPrefix last = tree_->layout.take(stored);
    if (tree_->order.compare(start, last) < 0 && tree_->order.compare(last, key) <= 0) {
      start = last;
      sum = before_last_key_;
    }
  }
  before_last_key_ = sum + tree_->rows().fingerprint_of({start, key});
  last_key_.clear();
  for (size_t i = 0; i < key.size(); ++i) tree_->layout.values[i].put(key[i], last_key_);
  return before_last_key_;
}

Fingerprint Reader::before(Key key) {
  forget_some_nodes();
  Fingerprint sum;
  Entry* entry = &tree_->root;
  while (tree_->order.compare(entry->range.lower, bound(key)) < 0) {
    if (!has_children(*entry)) return read_up_to(bound(key), entry->range.lower, sum);
    const auto sums = sums_before_children(*entry);
    const size_t index = tree_->child_holding(entry->node->entries, bound(key));
    sum += sums[index];
    entry = &entry->node->entries[index];
  }
  return sum;
}

Boundary Reader::boundary_near(int64 rank, int64 slack) {
  Assert(rank >= 0 && rank < total().count);
  forget_some_nodes();
  Fingerprint sum;
  Entry* entry = &tree_->root;
  while (rank - sum.count > slack && has_children(*entry)) {
    const auto sums = sums_before_children(*entry);
    const auto after = std::partition_point(
        sums.begin() + 1, sums.end(),
        [&](const Fingerprint& before) { return sum.count + before.count <= rank; });
    sum += after[-1];
    entry = &entry->node->entries[after - sums.begin() - 1];
  }
  // A copy, since the node may be forgotten.
  return {decode_key(*tree_, entry->summary.key).data(), sum};
}

void Reader::for_each_row(Key lower, Key upper,
                          Callback<bool(Key, const fingerprint::Sum&)> visit) {
  tree_->rows().read({bound(lower), bound(upper)}, [&](const Row& row) {
    Datum key[INDEX_MAX_KEYS];
    for (size_t i = 0; i < row.key.size(); ++i) {
      const bool may_be_toasted = tree_->layout.values[i].length == -1;
      key[i] = may_be_toasted ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(row.key[i])) : row.key[i];
    }
    return visit(key, row.hash);
  });
}

int Reader::compare(Key left, Key right) const {
  return tree_->order.compare(bound(left), bound(right));
}

}  // namespace hellpk::pg::tree

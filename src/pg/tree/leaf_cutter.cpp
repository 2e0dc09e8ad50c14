#include "pg/tree/leaf_cutter.h"

extern "C" {
#include <utils/rel.h>
}

namespace hellpk::pg::tree {
namespace {

constexpr int64 kLeastRows = 8;

const RowEncoder* encoder_of_key(const Tree& tree) {
  Bitmapset* columns = nullptr;
  for (int i = 0; i < tree.layout.count; ++i) {
    columns = bms_add_member(columns, tree.layout.columns[i] - 1);
  }
  return RowEncoder::for_columns(RelationGetDescr(tree.table), columns);
}

[[noreturn]] void report_index_order(Relation table) {
  ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
          errmsg("the primary key's index of table \"%s\" is out of order",
                 RelationGetRelationName(table)),
          errhint("Its collation may have changed. Please REINDEX it."));
}

}  // namespace

// A build reads the rows in the order of an index that may predate a change of its collation.
LeafCutter::LeafCutter(Tree& tree, const Monoids& monoids)
    : tree_(tree),
      key_encoder_(encoder_of_key(tree)),
      checks_order_(tree.state() > State::kBehind && tree.facts().has_collated_key),
      states_(monoids) {}

bool LeafCutter::wants_more_rows() const {
  return fingerprint_.count > 0 && fingerprint_.count < kLeastRows;
}

bool LeafCutter::begins_leaf(const Row& row) {
  if (fingerprint_.count < kLeastRows) return false;
  encoded_key_.clear();
  key_encoder_->encode(row.slot->tts_values, row.slot->tts_isnull, encoded_key_);
  // A leaf stores its first key, so longer keys get longer leaves: about a byte per row.
  const int64 spacing = 16 + encoded_key_.size();
  const uint32 hash = fingerprint::hash_row(encoded_key_.bytes()).words[0];
  if (uint64{hash} * spacing >> 32 != 0 && fingerprint_.count < 8 * spacing) return false;

  // Under the replica role a deferrable key can repeat, and equal keys must share a leaf.
  return compare_previous_key_with(row) != 0;
}

int LeafCutter::compare_previous_key_with(const Row& row) const {
  ByteReader previous{previous_key_.bytes()};
  return tree_.order.compare(tree_.layout.take(previous), row.key);
}

void LeafCutter::start_at(Bytes key) {
  start_.clear();
  if (!key.empty()) start_.put(key);
}

void LeafCutter::add_summary_of(const Entry& leaf, Emit emit) {
  if (!wants_more_rows()) cut(emit);
  if (fingerprint_.count == 0) start_at(leaf.summary.key);
  fingerprint_ += leaf.summary.fingerprint;
  if (!wants_more_rows()) cut(emit);
}

void LeafCutter::add_rows_of(const Entry& leaf, Emit emit) {
  if (fingerprint_.count == 0) start_at(leaf.summary.key);
  tree_.rows().read(leaf.range, [&](const Row& row) {
    std::swap(key_, previous_key_);
    key_.clear();
    tree_.layout.put(row.slot, key_);
    if (checks_order_ && previous_key_.size() > 0 && compare_previous_key_with(row) > 0) {
      report_index_order(tree_.table);
    }
    if (begins_leaf(row)) {
      cut(emit);
      start_at(key_.bytes());
    }
    fingerprint_.add_row(row.hash);
    states_.add_row(row.slot);
    return true;
  });
}

void LeafCutter::cut(Emit emit) {
  if (fingerprint_.count == 0) return;
  emit({start_.bytes(), fingerprint_, states_.take_states()});
  fingerprint_ = {};
}

}  // namespace hellpk::pg::tree

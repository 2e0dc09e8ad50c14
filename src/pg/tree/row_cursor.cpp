#include "pg/tree/row_cursor.h"

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/tree/yield.h"

extern "C" {
#include <access/nbtree.h>
#include <access/table.h>
#include <access/tupconvert.h>
#include <executor/executor.h>
#include <miscadmin.h>
#include <optimizer/optimizer.h>
#include <utils/datum.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::tree {
namespace {

// One side of an index scan: the key's leading columns compared with a bound.
class BoundKey {
 public:
  BoundKey(Relation index, StrategyNumber strategy)
      : members_(make_array<ScanKeyData>(IndexRelationGetNumberOfKeyAttributes(index))) {
    const auto comparison = [&](int i) { return index_getprocid(index, i + 1, BTORDER_PROC); };
    for (size_t i = 0; i < members_.size(); ++i) {
      ScanKeyEntryInitialize(&members_[i], SK_ROW_MEMBER, i + 1, strategy, InvalidOid,
                             index->rd_indcollation[i], comparison(i), 0);
    }
    const Oid type = index->rd_opcintype[0];
    const Oid test = get_opcode(get_opfamily_member(index->rd_opfamily[0], type, type, strategy));
    ScanKeyEntryInitialize(&first_column_, 0, 1, strategy, InvalidOid, index->rd_indcollation[0],
                           test, 0);
  }

  ScanKeyData for_bound(KeyPrefix bound) {
    ScanKeyData key = first_column_;
    if (bound.empty()) {
      // A scan must keep its number of keys.
      ScanKeyEntryInitialize(&key, SK_ISNULL | SK_SEARCHNOTNULL, 1, InvalidStrategy, InvalidOid,
                             InvalidOid, InvalidOid, 0);
    } else if (bound.size() == 1) {
      key.sk_argument = bound[0];
    } else {
      for (size_t i = 0; i < bound.size(); ++i) {
        members_[i].sk_flags = SK_ROW_MEMBER | (i + 1 == bound.size() ? SK_ROW_END : 0);
        members_[i].sk_argument = bound[i];
      }
      key.sk_flags = SK_ROW_HEADER;
      key.sk_argument = PointerGetDatum(members_.data());
    }
    return key;
  }

 private:
  std::span<ScanKeyData> members_;
  ScanKeyData first_column_;
};

}  // namespace

struct RowCursor::Partition {
  Relation relation;
  Relation index;
  IndexScanDesc scan;
  BoundKey* lower;
  BoundKey* upper;
  TupleTableSlot* stored;
  AttrMap* renumbering;  // null if its columns lie as the table's do
  TupleTableSlot* row;
  std::span<Datum> key;

  // Its least and greatest keys, to pass over it without a descent. Empty if it has no rows.
  KeyPrefix first;
  KeyPrefix last;
};

RowCursor::RowCursor(Relation table, const TableFacts& facts, const KeyLayout& layout,
                     const KeyOrder& order, Snapshot snapshot)
    : table_(table),
      layout_(layout),
      order_(order),
      snapshot_(snapshot),
      partitions_(make_array<Partition>(list_length(facts.row_holders))),
      unfinished_(make_array<Partition*>(partitions_.size())),
      row_context_(CreateStandaloneExprContext()),
      encoder_(RowEncoder::for_columns(RelationGetDescr(table))) {
  for (size_t i = 0; i < partitions_.size(); ++i) {
    open(partitions_[i], list_nth_oid(facts.row_holders, i));
    if (partitions_.size() > 1) find_extent(partitions_[i]);
  }
  for (const Field& field : encoder_->fields) {
    auto* expression = reinterpret_cast<Expr*>(virtual_column_expression(table, field.position));
    if (expression == nullptr) continue;
    if (virtual_columns_.empty()) virtual_columns_ = make_array<ExprState*>(table->rd_att->natts);
    virtual_columns_[field.position] = ExecInitExpr(expression_planner(expression), nullptr);
  }
}

void RowCursor::open(Partition& partition, Oid relation) {
  partition.relation = table_open(relation, NoLock);
  partition.index = index_open(primary_key_index(partition.relation), AccessShareLock);
  partition.scan = begin_index_scan(partition.relation, partition.index, snapshot_, 2);
  partition.lower = make<BoundKey>(partition.index, StrategyNumber{BTGreaterEqualStrategyNumber});
  partition.upper = make<BoundKey>(partition.index, StrategyNumber{BTLessStrategyNumber});
  partition.stored = partition.row = table_slot_create(partition.relation, nullptr);
  partition.key = make_array<Datum>(layout_.count);
  const TupleConversionMap* conversion =
      convert_tuples_by_name(RelationGetDescr(partition.relation), RelationGetDescr(table_));
  if (conversion != nullptr) {
    partition.renumbering = conversion->attrMap;
    partition.row = MakeSingleTupleTableSlot(RelationGetDescr(table_), &TTSOpsVirtual);
  }
}

void RowCursor::close() {
  for (const Partition& partition : partitions_) {
    if (partition.row != partition.stored) ExecDropSingleTupleTableSlot(partition.row);
    ExecDropSingleTupleTableSlot(partition.stored);
    index_endscan(partition.scan);
    index_close(partition.index, NoLock);
    table_close(partition.relation, NoLock);
  }
}

void RowCursor::find_extent(Partition& partition) {
  const auto key_at_end = [&](ScanDirection direction) -> KeyPrefix {
    seek(partition, {});
    if (!advance(partition, direction)) return {};
    encoded_.clear();
    layout_.put(partition.row, encoded_);
    ByteReader stored{encoded_.bytes()};
    return layout_.take(stored);
  };
  partition.first = key_at_end(ForwardScanDirection);
  partition.last = key_at_end(BackwardScanDirection);
}

bool RowCursor::may_hold(const Partition& partition, const KeyRange& range) const {
  return partitions_.size() == 1 ||
         (!partition.first.empty() && order_.compare(partition.last, range.lower) >= 0 &&
          order_.is_below(partition.first, range.upper));
}

// From a sample of the partitions, by how many others hold keys within each one's extent.
int64 RowCursor::overlap() const {
  constexpr size_t kSamples = 32;
  int64 samples = 0;
  int64 overlaps = 0;
  for (size_t i = 0; i < partitions_.size(); i += 1 + partitions_.size() / kSamples) {
    const Partition& sample = partitions_[i];
    if (sample.first.empty()) continue;
    ++samples;
    overlaps += std::count_if(partitions_.begin(), partitions_.end(), [&](const Partition& other) {
      return &other == &sample || may_hold(other, {sample.first, sample.last});
    });
  }
  return samples > 0 ? overlaps / samples : 1;
}

void RowCursor::seek(Partition& partition, const KeyRange& range) {
  ScanKeyData keys[] = {partition.lower->for_bound(range.lower),
                        partition.upper->for_bound(range.upper)};
  index_rescan(partition.scan, keys, 2, nullptr, 0);
}

bool RowCursor::advance(Partition& partition, ScanDirection direction) {
  if (!index_getnext_slot(partition.scan, direction, partition.stored)) return false;
  slot_getallattrs(partition.stored);
  if (partition.renumbering != nullptr) {
    execute_attr_map_slot(partition.renumbering, partition.stored, partition.row);
    partition.row->tts_tableOid = partition.stored->tts_tableOid;
  }
  for (int i = 0; i < layout_.count; ++i) {
    partition.key[i] = partition.row->tts_values[layout_.columns[i] - 1];
  }
  return true;
}

fingerprint::Sum RowCursor::hash(TupleTableSlot* slot) {
  // A virtual column's place in the slot is otherwise unused.
  row_context_->ecxt_scantuple = slot;
  for (size_t i = 0; i < virtual_columns_.size(); ++i) {
    if (virtual_columns_[i] == nullptr) continue;
    slot->tts_values[i] = ExecEvalExpr(virtual_columns_[i], row_context_, &slot->tts_isnull[i]);
  }
  encoded_.clear();
  encoder_->encode(slot->tts_values, slot->tts_isnull, encoded_);
  return fingerprint::hash_row(encoded_.bytes());
}

void RowCursor::read(const KeyRange& range, Callback<bool(const Row&)> visit) {
  // An index scan keeps what it allocates until it ends.
  MemoryContext caller = MemoryContextSwitchTo(row_context_->ecxt_per_query_memory);
  auto end = unfinished_.begin();
  const auto comes_later = [&](const Partition* left, const Partition* right) {
    return order_.compare(left->key, right->key) > 0;
  };
  for (Partition& partition : partitions_) {
    if (!may_hold(partition, range)) continue;
    seek(partition, range);
    if (advance(partition, ForwardScanDirection)) *end++ = &partition;
  }
  std::make_heap(unfinished_.begin(), end, comes_later);

  while (end != unfinished_.begin()) {
    yield_point();
    std::pop_heap(unfinished_.begin(), end, comes_later);
    Partition& least = *end[-1];
    const bool goes_on = in_context(row_context_->ecxt_per_tuple_memory, [&] {
      return visit({least.row, least.key, hash(least.row)});
    });
    ResetExprContext(row_context_);
    if (!goes_on) break;
    if (advance(least, ForwardScanDirection)) {
      std::push_heap(unfinished_.begin(), end, comes_later);
    } else {
      --end;
    }
  }
  MemoryContextSwitchTo(caller);
}

Fingerprint RowCursor::fingerprint_of(const KeyRange& range) {
  Fingerprint sum;
  read(range, [&](const Row& row) {
    sum.add_row(row.hash);
    return true;
  });
  return sum;
}

}  // namespace hellpk::pg::tree

#include "pg/tree/tree.h"

#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/tree/change_log.h"
#include "pg/tree/key_batches.h"

extern "C" {
#include <access/relation.h>
#include <access/subtrans.h>
#include <access/xact.h>
#include <commands/trigger.h>
#include <miscadmin.h>
#include <storage/predicate.h>
#include <utils/memutils.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::tree {
namespace {

// Room for a usual node once decoded.
constexpr size_t kNodeMemory = 8 * 1024;

bool has_all_changed(Store& store) {
  bool is_marked = false;
  store.read(kAllChangedSlot, [&](const StoredRow&) {
    is_marked = true;
    return false;
  });
  return is_marked;
}

// Serializable readers conflict with writers as if they had read every row.
void lock_predicates(const Tree& tree) {
  if (!IsolationIsSerializable()) return;
  for (const Oid holder : Each<Oid>(tree.facts.row_holders)) {
    Relation relation = relation_open(holder, NoLock);
    PredicateLockRelation(relation, tree.snapshot);
    relation_close(relation, NoLock);
  }
  // Those locks catch later writes. Earlier ones show in the log: as they reach its index, or here,
  // because PostgreSQL 15 looks for no conflicts among a materialized view's rows.
  Store log(RelationGetRelid(tree.table), SnapshotAny, AccessShareLock);
  log.for_each_log_writer([&](TransactionId writer) {
    if (!XidInMVCCSnapshot(writer, tree.snapshot)) return;
    CheckForSerializableConflictOut(tree.table, SubTransGetTopmostTransaction(writer),
                                    tree.snapshot);
  });
  log.close();
}

Branch* load_node(Tree& tree, const Entry& parent) {
  auto* node = make<Branch>(CurrentMemoryContext);
  ByteReader in{};
  tree.store.read(parent.summary.node, [&](const StoredRow& row) {
    in.rest = copy_of(row.bytes);
    node->address = row.address;
    node->stored_bytes = row.bytes.size() + kRowOverhead;
    return false;
  });
  if (in.rest.empty()) report_damage("A node is missing.");
  const uint64 count = in.take_leb128();
  if (count == 0 || count > in.rest.size()) report_damage("A node has a wrong size.");

  node->entries = make_array<Entry>(count);
  for (size_t i = 0; i < count; ++i) {
    Entry& entry = node->entries[i];
    entry.summary = take_summary(in, i > 0);
    entry.range = parent.range;
    if (i == 0) {
      entry.summary.key = parent.summary.key;
    } else {
      ByteReader key{entry.summary.key};
      entry.range.lower = node->entries[i - 1].range.upper = tree.layout.take(key);
    }
  }
  return node;
}

void cover_entry(Tree& tree, Entry& entry, const KeyRange& range,
                 Callback<void(const Summary&)> whole, Callback<void(const KeyRange&)> part) {
  check_stack_depth();
  const KeyOrder& order = tree.order;
  if (!order.is_below(entry.range.lower, range.upper)) return;
  if (!order.is_below(range.lower, entry.range.upper)) return;
  const bool starts_inside = order.compare(range.lower, entry.range.lower) <= 0;
  const bool ends_inside = range.upper.empty() || !order.is_below(range.upper, entry.range.upper);

  if (starts_inside && ends_inside && !entry.is_outdated()) return whole(entry.summary);
  if (entry.is_leaf()) {
    return part({starts_inside ? entry.range.lower : range.lower,
                 ends_inside ? entry.range.upper : range.upper});
  }
  for (Entry& child : tree.children(entry)) cover_entry(tree, child, range, whole, part);
  Tree::release(entry);
}

}  // namespace

const char* name_of(State state) {
  constexpr const char* kNames[] = {"ready",  "behind",   "unbuilt",    "stale",
                                    "failed", "disabled", "unsupported"};
  return kNames[static_cast<int>(state)];
}

Tree* Tree::open(Oid table_oid, Snapshot snapshot, Purpose purpose) {
  Relation table = relation_open(table_oid, NoLock);
  const Trigger* trigger = find_tree_trigger(table);
  if (trigger == nullptr) {
    relation_close(table, NoLock);
    return nullptr;
  }
  MemoryContext memory =
      AllocSetContextCreate(CurrentMemoryContext, "hellpk tree", ALLOCSET_DEFAULT_SIZES);
  return in_context(memory, [&] {
    // The active snapshot decides whether a partition that is being detached still counts.
    PushActiveSnapshot(purpose == Purpose::kRead ? snapshot : GetLatestSnapshot());
    const TableFacts facts = TableFacts::of(table);
    PopActiveSnapshot();
    // Taken after the facts, so that it sees every change made before the triggers were in place.
    snapshot = RegisterSnapshot(purpose == Purpose::kRead ? snapshot : GetLatestSnapshot());

    return new (palloc(sizeof(Tree))) Tree(table, trigger, facts, snapshot, purpose);
  });
}

Tree::Tree(Relation table, const Trigger* trigger, const TableFacts& facts, Snapshot snapshot,
           Purpose purpose)
    : table(table),
      facts(facts),
      snapshot(snapshot),
      layout(facts.why_unsupported == nullptr ? KeyLayout::of(table, facts.index) : KeyLayout{}),
      order(table, layout),
      store(RelationGetRelid(table), snapshot,
            purpose == Purpose::kRead ? AccessShareLock : RowExclusiveLock),
      caller_(GetUserId()),
      trigger_(trigger),
      header_(read_header(store)) {
  judge(purpose);
  if (state_ != State::kReady) return;
  root.summary = header_->root;
  read_log(purpose);
  if (purpose == Purpose::kRead) lock_predicates(*this);
}

void Tree::distrust(State state, const char* reason) {
  state_ = state;
  reason_ = reason;
}

void Tree::judge(Purpose purpose) {
  if (facts.why_unsupported != nullptr) {
    distrust(State::kUnsupported, facts.why_unsupported);
  } else if (!facts.logs_all_changes) {
    distrust(State::kDisabled, "Its trigger is not set to ENABLE ALWAYS.");
  } else if (header_ == nullptr) {
    distrust(State::kUnbuilt, "The tree has not been built yet.");
  } else if (header_->failure != nullptr) {
    distrust(State::kFailed, header_->failure);
  } else if (!facts.stamp.matches(header_->table_stamp, facts.trigger_version)) {
    distrust(State::kStale,
             "The table was truncated or rewritten, or its columns, key, partitions or trigger "
             "changed, or a collation or an extension that it uses.");
  } else if (has_all_changed(store)) {
    distrust(State::kStale, "One transaction changed much of the table.");
  } else if (purpose == Purpose::kRefresh) {
    return;
  } else if (facts.has_unlogged_changes) {
    distrust(State::kBehind, "This transaction has trigger events pending on the table.");
  } else if (header_->is_own && IsolationUsesXactSnapshot()) {
    distrust(State::kBehind, "The tree was refreshed after this transaction's snapshot.");
  }
}

void Tree::take_batch(Bytes batch) {
  ByteReader in{batch};
  // Keys of an earlier primary key were logged before the tree was built.
  if (boost::endian::load_big_u32(in.take(kBatchHeaderSize).data()) != layout.signature) return;
  while (!in.rest.empty()) {
    root.changes = make<ChangedKey>(root.changes, layout.take(in));
    ++log_.keys;
  }
}

void Tree::read_log(Purpose purpose) {
  const int64 budget = int64{maintenance_work_mem} * 1024;
  // A reader may come to hold a node for each key. A refresh holds only the keys.
  const int64 most_keys = purpose == Purpose::kRead ? std::max<int64>(budget / kNodeMemory, 20'000)
                                                    : budget / (64 + 16 * layout.count);
  store.read(kLogSlot, [&](const StoredRow& row) {
    if (log_.keys >= most_keys || log_.bytes >= budget / 2) {
      distrust(State::kBehind, "Too many changes await a refresh.");
      return false;
    }
    take_batch(row.bytes);
    log_.bytes += row.bytes.size() + kRowOverhead;
    if (purpose == Purpose::kRefresh) {
      log_.rows = lappend(log_.rows, make<ItemPointerData>(row.address));
    }
    return true;
  });
  if (purpose == Purpose::kRead) {
    visit_unwritten_batches(RelationGetRelid(table), [&](Bytes batch) { take_batch(batch); });
  }
}

void Tree::close() {
  if (cursor_ != nullptr) cursor_->close();
  store.close();
  UnregisterSnapshot(snapshot);
  relation_close(table, NoLock);
  MemoryContextDelete(memory);
}

void Tree::use_monoids() {
  require_owners_aggregates(table, *trigger_);
  std::span<char* const> arguments(trigger_->tgargs, trigger_->tgnargs);
  // A role that has since lost the TRIGGER privilege may have listed its own functions as bindings.
  if (trigger_->tgenabled != TRIGGER_FIRES_ALWAYS)
    arguments = arguments.first(arguments.size() / 2 * 2);
  const auto stored_stamp =
      header_ != nullptr ? std::optional(header_->aggregates_stamp) : std::nullopt;
  monoids_ =
      in_context(memory, [&] { return Monoids::compile(table, arguments, stored_stamp, caller_); });
  if (state_ <= State::kBehind &&
      !monoids_.stamp.matches(header_->aggregates_stamp, facts.trigger_version)) {
    distrust(State::kStale, "A function, type or collation that its aggregates use has changed.");
  }
}

std::span<Entry> Tree::children(Entry& entry) {
  if (entry.node != nullptr) return entry.node->entries;
  Assert(!entry.is_leaf());
  MemoryContext own =
      AllocSetContextCreate(memory, "hellpk tree node", 0, kNodeMemory, 8 * kNodeMemory);
  entry.node = in_context(own, [&] { return load_node(*this, entry); });

  const std::span<Entry> entries = entry.node->entries;
  for (ChangedKey* next = entry.changes; next != nullptr;) {
    CHECK_FOR_INTERRUPTS();
    ChangedKey* change = std::exchange(next, next->next);
    Entry& child = entries[child_holding(entries, change->key)];
    change->next = std::exchange(child.changes, change);
  }
  return entries;
}

size_t Tree::child_holding(std::span<const Entry> entries, KeyPrefix key) const {
  const auto after = std::partition_point(
      entries.begin() + 1, entries.end(),
      [&](const Entry& entry) { return order.compare(entry.range.lower, key) <= 0; });
  return after - entries.begin() - 1;
}

void Tree::release(Entry& entry) {
  Assert(entry.node != nullptr);
  MemoryContextDelete(std::exchange(entry.node, nullptr)->memory);
}

void Tree::cover(const KeyRange& range, Callback<void(const Summary&)> whole,
                 Callback<void(const KeyRange&)> part) {
  Assert(state_ == State::kReady);
  if (order.is_below(range.lower, range.upper)) cover_entry(*this, root, range, whole, part);
}

RowCursor& Tree::rows() {
  Assert(facts.why_unsupported == nullptr);
  if (cursor_ == nullptr) {
    cursor_ =
        in_context(memory, [&] { return make<RowCursor>(table, facts, layout, order, snapshot); });
  }
  return *cursor_;
}

}  // namespace hellpk::pg::tree

#include <numeric>

// The library headers must come first.
#include "pg/base/allocate.h"
#include "pg/base/catalog.h"
#include "pg/base/list.h"
#include "pg/tree/first_release.h"
#include "pg/tree/locks.h"
#include "pg/tree/transaction.h"
#include "pg/tree/tree.h"
#include "pg/tree/yield.h"

extern "C" {
#include <access/parallel.h>
#include <access/relation.h>
#include <access/xact.h>
#include <catalog/pg_am.h>
#include <commands/trigger.h>
#include <storage/predicate.h>
#include <utils/memutils.h>
#include <utils/rel.h>
}

namespace hellpk::pg::tree {
namespace {

constexpr const char* kTableChanged =
    "The table was truncated or rewritten, or its columns, key, partitions or trigger changed, or "
    "a collation or an extension that it uses.";

KeyLayout layout_of(Relation table) {
  const Oid index = primary_key_index(table);
  const bool is_btree = OidIsValid(index) &&
                        fields_of<Form_pg_class>(cached_row(RELOID, index))->relam == BTREE_AM_OID;
  return is_btree ? KeyLayout::of(table, index) : KeyLayout{};
}

// The active snapshot decides whether a partition that is being detached still counts.
const TableFacts* facts_under(Snapshot snapshot, Relation table, Oid trigger) {
  PushActiveSnapshot(snapshot);
  const TableFacts* facts = make<TableFacts>(TableFacts::of(table, trigger));
  PopActiveSnapshot();
  return facts;
}

bool cover_entry(Tree& tree, Entry& entry, const KeyRange& range, Need need,
                 Callback<void(const Summary&)> whole,
                 Callback<bool(const Entry&, const KeyRange&)> part) {
  check_stack_depth();
  const KeyOrder& order = tree.order;
  const bool starts_inside = order.compare(range.lower, entry.range.lower) <= 0;
  const bool ends_inside = range.upper.empty() || !order.is_below(range.upper, entry.range.upper);

  if (starts_inside && ends_inside && !entry.needs_rows(need)) {
    whole(entry.summary);
    return true;
  }
  if (entry.is_leaf()) {
    return part(entry, {starts_inside ? entry.range.lower : range.lower,
                        ends_inside ? entry.range.upper : range.upper});
  }
  const std::span<Entry> children = tree.children(entry);
  bool goes_on = true;
  for (Entry& child : children.subspan(tree.child_holding(children, range.lower))) {
    if (!goes_on || !order.is_below(child.range.lower, range.upper)) break;
    goes_on = cover_entry(tree, child, range, need, whole, part);
  }
  Tree::release(entry);
  return goes_on;
}

}  // namespace

void Entry::apply(std::span<const Change*> within) {
  changes = within;
  for (const Change* change : changes) {
    summary.fingerprint += change->difference;
    unhashed += change->is_hashed ? 0 : 1;
    inserts += change->difference.count > 0 ? 1 : 0;
  }
}

bool Entry::needs_rows(Need need) const {
  if (need == Need::kStates) return !changes.empty();
  if (need == Need::kFingerprints || unhashed > 0) return unhashed > 0;
  // Some four times what LeafCutter makes.
  const int64 most_rows = 6 * (16 + static_cast<int64>(summary.key.size()));
  return inserts > 0 && (!is_leaf() || summary.fingerprint.count > most_rows);
}

const char* name_of(State state) {
  constexpr const char* kNames[] = {"ready",  "behind",   "unbuilt",    "stale",
                                    "failed", "disabled", "unsupported"};
  return kNames[static_cast<int>(state)];
}

Tree* Tree::open(Oid table_oid, Callback<Tree*(Relation, const Trigger*)> construct) {
  Relation table = relation_open(table_oid, NoLock);
  const Trigger* trigger = find_tree_trigger(table);
  if (trigger == nullptr) {
    relation_close(table, NoLock);
    return nullptr;
  }
  MemoryContext memory =
      AllocSetContextCreate(CurrentMemoryContext, "hellpk tree", ALLOCSET_DEFAULT_SIZES);
  return in_context(memory, [&] { return construct(table, trigger); });
}

Tree* Tree::open(Oid table, Snapshot snapshot) {
  return open(table, [&](Relation relation, const Trigger* trigger) {
    return new (palloc(sizeof(Tree))) Tree(relation, trigger, snapshot, nullptr);
  });
}

// The snapshot follows the facts, so that it sees every change made before the triggers were there.
Tree* Tree::open_for_refresh(Oid table) {
  return open(table, [&](Relation relation, const Trigger* trigger) {
    const TableFacts* facts = facts_under(GetLatestSnapshot(), relation, trigger->tgoid);
    Tree* tree = new (palloc(sizeof(Tree))) Tree(relation, trigger, GetLatestSnapshot(), facts);
    tree->judge();
    return tree;
  });
}

Tree::Tree(Relation table, const Trigger* trigger, Snapshot snapshot, const TableFacts* facts)
    : table(table),
      id{RelationGetRelid(table), trigger->tgoid},
      snapshot(RegisterSnapshot(snapshot)),
      layout(layout_of(table)),
      order(table, layout),
      store(Store::find(id.trigger)),
      caller_(GetUserId()),
      trigger_(trigger),
      facts_(facts),
      is_for_refresh_(facts != nullptr) {
  if (store) open_store();
  if (!store && awaits_update()) {
    distrust(State::kStale, "It awaits ALTER EXTENSION hellpk UPDATE.");
  } else if (header_ != nullptr && header_->failure != nullptr) {
    distrust(State::kFailed, header_->failure);
  } else if (header_ == nullptr || header_->stage != Stage::kBuilt) {
    distrust(State::kUnbuilt, "The tree has not been built yet.");
    if (header_ != nullptr && header_->stage == Stage::kAwaited) ask_for_build();
  } else if (!same_bytes(header_->key_types, layout.types())) {
    distrust(State::kStale, kTableChanged);
  } else if (!log_->is_whole()) {
    distrust(State::kStale, "The log that this snapshot needs has been emptied.");
  } else {
    root.summary = header_->root;
  }
}

// A file that the header does not use may be emptied meanwhile, so no lock is kept on it.
void Tree::open_store() {
  store->lock();
  header_ = read_header(*store, snapshot);
  nodes_ = open_file(store->nodes[header_ != nullptr ? header_->places.nodes : 0], AccessShareLock);
  log_ = make<Log>(*store, header_ != nullptr ? &header_->places : nullptr, snapshot);
  store->unlock();
}

void Tree::close_store() {
  if (log_ == nullptr) return;
  std::exchange(log_, nullptr)->close();
  close_file(nodes_, AccessShareLock);
}

// The worker that was to build it may have found no seat, or a prepared transaction started none.
void Tree::ask_for_build() const {
  if (!is_for_refresh_ && !is_claimed(TreeLock::kRefresh, id.table))
    refresh_after_commit(id, false);
}

// The graver reason stands.
void Tree::distrust(State state, const char* reason) {
  if (state <= state_) return;
  state_ = state;
  reason_ = reason;
}

void Tree::judge() {
  if (facts_ == nullptr)
    facts_ = in_context(memory, [&] { return facts_under(snapshot, table, id.trigger); });
  if (facts_->why_unsupported != nullptr) {
    distrust(State::kUnsupported, facts_->why_unsupported);
  } else if (!facts_->logs_all_changes) {
    distrust(State::kDisabled, "Its trigger is not set to ENABLE ALWAYS.");
  }
  if (state_ != State::kReady) return;
  if (facts_->stamp.whole != header_->table_stamp) {
    distrust(State::kStale, kTableChanged);
  } else if (facts_->has_unlogged_changes) {
    distrust(State::kBehind, "This transaction has trigger events pending on the table.");
  }
  if (state_ != State::kReady || is_for_refresh_) return;
  if (IsParallelWorker()) {
    distrust(State::kBehind, "A parallel worker does not know its transaction's latest changes.");
  } else if (!own_changes_add_up(id, snapshot, *header_)) {
    distrust(State::kBehind, "This transaction has changed the table since the snapshot.");
  } else if (header_->is_own &&
             (IsolationUsesXactSnapshot() || Moment::of(snapshot).precedes(header_->moment))) {
    distrust(State::kBehind, "The tree was refreshed after this transaction's snapshot.");
  }
}

// Serializable readers conflict with writers as if they had read every row. These locks catch later
// writes, and earlier ones show in the log.
void Tree::lock_predicates() {
  for (const Oid holder : Each<Oid>(facts_->row_holders)) {
    Relation relation = relation_open(holder, NoLock);
    PredicateLockRelation(relation, snapshot);
    relation_close(relation, NoLock);
  }
  log_->conflict_with_writers(table);
}

void Tree::read_log() {
  Assert(facts_ != nullptr && root.node == nullptr && root.changes.empty());
  if (state_ != State::kReady) return;
  MemoryContext caller = MemoryContextSwitchTo(memory);
  List* members = list_copy(facts_->row_holders);
  list_sort(members, list_oid_cmp);
  const std::span<const ListCell> sorted(list_head(members), list_length(members));
  const int64 most_bytes = int64{std::max(maintenance_work_mem, 2048)} * 1024;
  int64 bytes = 0;
  List* changes = NIL;

  // A partition may have been attached, written and dropped, and so have left the stamp as it was.
  const auto take_change = [&](Oid relation, const Change& change) {
    const auto member =
        std::partition_point(sorted.begin(), sorted.end(),
                             [&](const ListCell& cell) { return cell.oid_value < relation; });
    if (member == sorted.end() || member->oid_value != relation) return;
    changes = lappend(changes, make<Change>(change));
    bytes += sizeof change + 16 * (1 + layout.count);
  };
  const auto take_batch = [&](Bytes batch) {
    bytes += batch.size();
    if (!read_batch(batch, layout, facts_->hashing, take_change))
      distrust(State::kStale, kTableChanged);
  };
  log_->read([&](const Record& record) {
    if (!record.is_visible) return true;
    if (record.kind == Kind::kAllChanged) {
      distrust(State::kStale, "One transaction changed much of the table.");
      ask_for_build();
    } else if (bytes > most_bytes || list_length(changes) > static_cast<int>(MaxAllocSize / 32)) {
      distrust(State::kBehind, "Too many changes await a refresh.");
    } else {
      take_batch(record.bytes);
    }
    return state_ == State::kReady;
  });
  visit_unwritten_batches(id, take_batch);

  const auto all = make_array<const Change*>(list_length(changes));
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Change*>(list_nth(changes, i));
  list_free(changes);
  root.apply(all);
  if (state_ == State::kReady && !is_for_refresh_ && IsolationIsSerializable()) lock_predicates();
  MemoryContextSwitchTo(caller);
}

void Tree::close() {
  if (cursor_ != nullptr) cursor_->close();
  close_store();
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
  const auto stored_stamp = header_ != nullptr ? std::optional(header_->aggregates_stamp)
                                               : first_release_aggregates_stamp(id.table);
  monoids_ =
      in_context(memory, [&] { return Monoids::compile(table, arguments, stored_stamp, caller_); });
  if (state_ <= State::kBehind && monoids_.stamp.whole != header_->aggregates_stamp) {
    distrust(State::kStale, "A function, type or collation that its aggregates use has changed.");
  }
}

Branch* Tree::load_node(const Entry& parent) const {
  const std::optional<Record> record = nodes_.fetch(parent.summary.node, SnapshotAny);
  if (!record || record->kind != Kind::kNode) report_damage("A node is missing.");
  ByteReader in{record->bytes};
  const uint64 count = in.take_leb128();
  if (count == 0 || count > in.rest.size() || count > UINT8_MAX)
    report_damage("A node has a wrong size.");

  auto* node = make<Branch>(CurrentMemoryContext, make_array<Entry>(count),
                            static_cast<int64>(record->bytes.size()) + kRecordOverhead);
  for (size_t i = 0; i < count; ++i) {
    Entry& entry = node->entries[i];
    entry.summary = take_summary(in, i > 0);
    entry.range = parent.range;
    if (i == 0) {
      entry.summary.key = parent.summary.key;
    } else {
      ByteReader key{entry.summary.key};
      entry.range.lower = node->entries[i - 1].range.upper = layout.take(key);
    }
  }
  return node;
}

// A counting sort, by child, of the parent's own span.
void Tree::hand_down(Entry& parent) const {
  const std::span<Entry> children = parent.node->entries;
  const std::span<const Change*> changes = parent.changes;
  struct Placed {
    const Change* change;
    size_t child;
  };
  const auto placed = make_array<Placed>(changes.size());
  size_t ends[UINT8_MAX + 1] = {};
  for (size_t i = 0; i < changes.size(); ++i) {
    yield_point();
    placed[i] = {changes[i], child_holding(children, changes[i]->key)};
    ++ends[placed[i].child + 1];
  }
  std::partial_sum(ends, ends + children.size(), ends);
  for (const Placed& each : placed) changes[ends[each.child]++] = each.change;
  for (size_t i = 0, start = 0; i < children.size(); start = ends[i++]) {
    children[i].apply(changes.subspan(start, ends[i] - start));
  }
  pfree(placed.data());
}

std::span<Entry> Tree::children(Entry& entry) {
  if (entry.node != nullptr) return entry.node->entries;
  Assert(!entry.is_leaf());
  MemoryContext own = AllocSetContextCreate(memory, "hellpk tree node", ALLOCSET_DEFAULT_SIZES);
  in_context(own, [&] {
    entry.node = load_node(entry);
    if (!entry.changes.empty()) hand_down(entry);
  });
  return entry.node->entries;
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

void Tree::cover(const KeyRange& range, Need need, Callback<void(const Summary&)> whole,
                 Callback<bool(const Entry&, const KeyRange&)> part) {
  Assert(state_ == State::kReady);
  if (order.is_below(range.lower, range.upper)) cover_entry(*this, root, range, need, whole, part);
}

RowCursor& Tree::rows() {
  Assert(facts_->why_unsupported == nullptr);
  if (cursor_ == nullptr) {
    cursor_ = in_context(memory,
                         [&] { return make<RowCursor>(table, *facts_, layout, order, snapshot); });
  }
  return *cursor_;
}

}  // namespace hellpk::pg::tree

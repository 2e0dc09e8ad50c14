// A page adds one to the sum of pages for each parent that has a row on it, so a sample of pages
// gives that sum. The number of parents is harder, and README.md says how it is estimated.
#include <algorithm>
#include <cmath>

#include "pg/placement/locality.h"

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/placement/neighbours.h"

extern "C" {
#include <access/relation.h>
#include <access/table.h>
#include <access/xlog.h>
#include <catalog/pg_inherits.h>
#include <common/pg_prng.h>
#include <miscadmin.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
}

namespace hellpk::pg {
namespace {

constexpr double kMostPagesReadWhole = 4000;
constexpr double kMorePagesPerLeaf = 10;
constexpr double kSampledPages = 2000;

struct Leaf {
  Relation table;
  Layout layout;
  BlockNumber blocks;
  double row_share;  // of a page, after a rewrite
  Relation index;    // open only for a sample
};

// Counts each parent's rows. Past a limit it keeps only the parents of one half of the hash's
// range, then of a quarter, and so on.
class Parents {
 public:
  struct Parent {
    uint64 hash;
    double rows;
    // A parent's first row in a leaf starts a page, so it counts as a whole one. This sums the
    // excess.
    double first_pages;
    const Leaf* last_leaf;
    // One of its rows, in `last_leaf`.
    ItemPointerData last_row;
  };

  Parents() {
    HASHCTL sizes{};
    sizes.keysize = sizeof(uint64);
    sizes.entrysize = sizeof(Parent);
    sizes.hcxt = CurrentMemoryContext;
    parents_ = hash_create("hellpk parents", 1024, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
  }

  void add_row(uint64 hash, const Leaf& leaf, const ItemPointerData& row) {
    if (!is_kept(hash)) return;
    bool known = false;
    auto& parent = *static_cast<Parent*>(hash_search(parents_, &hash, HASH_ENTER, &known));
    if (!known) parent = {hash, 0, 0, nullptr, {}};
    parent.rows += 1;
    if (parent.last_leaf != &leaf) parent.first_pages += 1 - leaf.row_share;
    parent.last_leaf = &leaf;
    parent.last_row = row;
    if (hash_get_num_entries(parents_) > kMostParents) halve();
  }

  // How many parents each one that is kept stands for.
  double weight() const { return std::ldexp(1, halvings_); }

  void each(Callback<void(const Parent&)> visit) const {
    HASH_SEQ_STATUS all;
    hash_seq_init(&all, parents_);
    while (void* parent = hash_seq_search(&all)) visit(*static_cast<Parent*>(parent));
  }

 private:
  static constexpr long kMostParents = 250000;

  bool is_kept(uint64 hash) const { return (hash >> 32 & ((uint64{1} << halvings_) - 1)) == 0; }

  void halve() {
    ++halvings_;
    each([&](const Parent& parent) {
      if (!is_kept(parent.hash)) hash_search(parents_, &parent.hash, HASH_REMOVE, nullptr);
    });
  }

  HTAB* parents_;
  int halvings_ = 0;
};

class Survey {
 public:
  // Reads about this `fraction` of the pages.
  Survey(std::span<const Leaf> leaves, double fraction)
      : leaves_(leaves),
        fraction_(fraction),
        scratch_(AllocSetContextCreate(CurrentMemoryContext, "locality", ALLOCSET_DEFAULT_SIZES)) {
    pg_prng_seed(&random_, 0);  // so that an unchanged table gives the same figures
  }

  Locality run() {
    for (const Leaf& leaf : leaves_) read(leaf);
    for (double* sum : {&sums_.rows, &sums_.pages, &sums_.ideal_pages}) *sum /= fraction_;
    if (fraction_ < 1) {
      estimate_parents();
    } else {
      parents_.each([&](const Parents::Parent& parent) {
        sums_.parents += parents_.weight();
        sums_.ideal_pages += parents_.weight() * parent.first_pages;
      });
    }
    return sums_;
  }

 private:
  void read(const Leaf& leaf) {
    const ParentHash parent_of(leaf.table, leaf.layout.parent);
    TupleTableSlot* row = table_slot_create(leaf.table, nullptr);
    ItemPointerData first;
    ItemPointerData last;
    ItemPointerSet(&first, 0, FirstOffsetNumber);
    TableScanDesc scan = table_beginscan_tidrange(leaf.table, GetActiveSnapshot(), &first, &first);
    // One page at random from each stretch, since a fixed step could fall in with a pattern.
    for (; stretch_ < leaf.blocks; stretch_ += 1 / fraction_) {
      CHECK_FOR_INTERRUPTS();
      const auto jitter = static_cast<uint64>(pg_prng_double(&random_) / fraction_);
      const BlockNumber block = (static_cast<uint64>(stretch_) + jitter) % leaf.blocks;
      ItemPointerSet(&first, block, FirstOffsetNumber);
      ItemPointerSet(&last, block, MaxOffsetNumber);
      table_rescan_tidrange(scan, &first, &last);
      read_page(leaf, parent_of, scan, row);
    }
    stretch_ -= leaf.blocks;
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
  }

  void read_page(const Leaf& leaf, const ParentHash& parent_of, TableScanDesc scan,
                 TupleTableSlot* row) {
    std::array<uint64, MaxHeapTuplesPerPage> seen;
    uint64* end = seen.data();
    while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, row)) {
      sums_.rows += 1;
      ValueStorage storage;
      const Values values = values_in(row, leaf.layout.parent, storage);
      if (values.empty() || (leaf.layout.prefix_of != nullptr && values[0].isnull)) continue;
      *end = in_context(scratch_, [&] { return parent_of(values); });
      parents_.add_row(*end++, leaf, row->tts_tid);
      sums_.ideal_pages += leaf.row_share;
    }
    MemoryContextReset(scratch_);
    std::sort(seen.data(), end);
    sums_.pages += std::unique(seen.data(), end) - seen.data();
  }

  // A parent with s of its n rows in the sample stands for s / (n * fraction) parents.
  void estimate_parents() {
    constexpr double kMostLookups = 200000;
    const double picks = std::clamp(kMostLookups / leaves_.size(), 200.0, 1000.0);
    double sampled_rows = 0;
    parents_.each([&](const Parents::Parent& parent) { sampled_rows += parent.rows; });

    // Not all can be looked up, so each is picked with a chance in proportion to s.
    double due = 0.5;
    parents_.each([&](const Parents::Parent& parent) {
      const double chance = std::min(1.0, parent.rows * picks / sampled_rows);
      due += chance;
      if (due < 1) return;
      due -= 1;
      const Extent size = in_context(scratch_, [&] { return look_up(parent); });
      MemoryContextReset(scratch_);
      const double stands_for = parent.rows / (size.rows * fraction_) / chance * parents_.weight();
      sums_.parents += stands_for;
      sums_.ideal_pages += stands_for * size.first_pages;
    });
  }

  struct Extent {
    double rows;
    double first_pages;
  };

  // Counts a parent's index entries. Where they are too many, the sample tells well enough.
  Extent look_up(const Parents::Parent& parent) const {
    const double most_rows = 200 / fraction_;
    const Leaf& home = *parent.last_leaf;
    TupleTableSlot* row = table_slot_create(home.table, nullptr);
    ItemPointerData address = parent.last_row;
    if (!table_tuple_fetch_row_version(home.table, &address, GetActiveSnapshot(), row)) {
      elog(ERROR, "a visible row of \"%s\" has vanished", RelationGetRelationName(home.table));
    }
    ValueStorage storage;
    const Values position =
        values_in(row, home.layout.position, storage).first(home.layout.search_columns());
    Extent size{};
    for (const Leaf& leaf : leaves_) {
      const ParentHash parent_of(leaf.table, leaf.layout);
      const uint64 wanted = parent_of(position);
      const Neighbours neighbours(leaf.table, leaf.index, parent_of, position);
      const double before = size.rows;
      for (const ScanDirection side : {BackwardScanDirection, ForwardScanDirection}) {
        neighbours.walk(side, [&](const Neighbours::Run& run) {
          return run.parent == wanted && (size.rows += run.rows) < most_rows;
        });
      }
      if (size.rows > before) size.first_pages += 1 - leaf.row_share;
    }
    ExecDropSingleTupleTableSlot(row);
    size.rows = std::max(size.rows, size.rows >= most_rows ? parent.rows / fraction_ : 1);
    return size;
  }

  std::span<const Leaf> leaves_;
  double fraction_;
  MemoryContext scratch_;
  pg_prng_state random_;
  double stretch_ = 0;  // where the next begins, in the leaf being read
  Parents parents_;
  Locality sums_{};
};

// Whether a position in one leaf's index can be looked up in the other's. A partition may have been
// clustered or attached in its own way.
bool have_like_indexes(const Leaf& a, const Leaf& b) {
  if (a.layout.parent.count == 0 && b.layout.parent.count == 0) return true;  // none is needed
  const auto types_of = [](const Leaf& leaf) {
    std::array<Oid, INDEX_MAX_KEYS> types{};
    for (size_t i = 0; i < leaf.layout.search_columns(); ++i) {
      types[i] = TupleDescAttr(leaf.table->rd_att, leaf.layout.position.numbers[i] - 1)->atttypid;
    }
    return types;
  };
  return a.index != nullptr && b.index != nullptr && a.layout.prefix_of == b.layout.prefix_of &&
         types_of(a) == types_of(b);
}

// Returns whether they can serve a sample. DROP INDEX CONCURRENTLY does not wait for a standby, so
// there an index may be gone in spite of the table's lock.
bool open_indexes(std::span<Leaf> leaves) {
  for (Leaf& leaf : leaves) {
    if (OidIsValid(leaf.layout.index))
      leaf.index = try_relation_open(leaf.layout.index, AccessShareLock);
    if (!have_like_indexes(leaves[0], leaf)) return false;
  }
  return true;
}

}  // namespace

List* heap_leaves_of(Oid table) {
  LockRelationOid(table, AccessShareLock);
  const List* tables = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE
                           ? find_all_inheritors(table, AccessShareLock, nullptr)
                           : list_make1_oid(table);
  List* leaves = NIL;
  for (const Oid id : Each<Oid>(tables)) {
    Relation leaf = table_open(id, NoLock);
    // The planner refuses these two, whose pages are not this process's to read.
    const bool out_of_reach =
        RELATION_IS_OTHER_TEMP(leaf) || (!RelationIsPermanent(leaf) && RecoveryInProgress());
    if (leaf->rd_tableam == GetHeapamTableAmRoutine() && !out_of_reach)
      leaves = lappend_oid(leaves, id);
    table_close(leaf, NoLock);
  }
  return leaves;
}

// From the line pointers of evenly spaced pages, which give sizes as stored, after TOAST.
double rows_per_page(Relation table, size_t reserved_space, BlockNumber pages) {
  const BlockNumber blocks = RelationGetNumberOfBlocks(table);
  double rows = 0;
  double bytes = 0;
  for (uint64 block = 0; block < blocks; block += 1 + blocks / pages) {
    CHECK_FOR_INTERRUPTS();
    const Buffer buffer = ReadBuffer(table, block);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    for (size_t offset = FirstOffsetNumber; offset <= PageGetMaxOffsetNumber(page); ++offset) {
      const ItemIdData* item = PageGetItemId(page, offset);
      if (!ItemIdIsNormal(item)) continue;
      rows += 1;
      bytes += MAXALIGN(ItemIdGetLength(item)) + sizeof(ItemIdData);
    }
    UnlockReleaseBuffer(buffer);
  }
  const double usable = BLCKSZ - SizeOfPageHeaderData - reserved_space;
  return rows > 0 ? std::max(1.0, std::floor(usable * rows / bytes)) : 0;
}

Locality measure_locality(Oid table, Callback<Layout(Relation)> layout_of) {
  const List* ids = heap_leaves_of(table);
  const std::span<Leaf> leaves = make_array<Leaf>(list_length(ids));
  double blocks = 0;
  for (size_t i = 0; i < leaves.size(); ++i) {
    Relation leaf = table_open(list_nth_oid(ids, i), NoLock);
    const Layout layout = layout_of(leaf);
    const double density = rows_per_page(leaf, layout.reserved_space(),
                                         std::clamp<size_t>(4000 / leaves.size(), 10, 200));
    leaves[i] = {leaf, layout, RelationGetNumberOfBlocks(leaf), 1 / std::max(1.0, density),
                 nullptr};
    blocks += leaves[i].blocks;
  }
  const bool is_small =
      blocks + kMorePagesPerLeaf <= kMostPagesReadWhole + kMorePagesPerLeaf * leaves.size();
  const Locality locality =
      Survey(leaves, is_small || !open_indexes(leaves) ? 1 : kSampledPages / blocks).run();
  for (const Leaf& leaf : leaves) {
    if (leaf.index != nullptr) relation_close(leaf.index, NoLock);
    table_close(leaf.table, NoLock);
  }
  return locality;
}

}  // namespace hellpk::pg

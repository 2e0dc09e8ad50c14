#include "pg/prefilter/index/reader.h"

#include <algorithm>

#include "pg/base/compat.h"
#include "pg/prefilter/index/access_method.h"
#include "pg/prefilter/index/memory.h"
#include "pg/prefilter/index/settings.h"

extern "C" {
#include <access/relation.h>
#include <access/transam.h>
#include <access/xact.h>
#include <miscadmin.h>
#include <pgstat.h>
#include <storage/procarray.h>
#include <utils/inval.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::prefilter {
namespace {

// Copying a page costs about as much as this many probes save by it.
constexpr int64_t kProbesPerCopiedPage = 24;

// By all of this connection's readers.
size_t pages_copied = 0;

uint64_t widen(TransactionId recent) {
  const FullTransactionId next = ReadNextFullTransactionId();
  return U64FromFullTransactionId(next) +
         static_cast<int32>(recent - XidFromFullTransactionId(next));
}

bool read_if_trusted(Relation index, uint64_t snapshot_horizon, filter::Directory& directory) {
  return index->rd_index->indisvalid && try_read_directory({index, false}, directory) &&
         directory.live.exists() && snapshot_horizon >= directory.live.horizon;
}

}  // namespace

uint64_t horizon_of(Snapshot snapshot) { return widen(snapshot->xmin); }

uint64_t oldest_horizon(Relation heap) { return widen(GetOldestNonRemovableTransactionId(heap)); }

Reader* Reader::open(Relation index, uint64_t snapshot_horizon) {
  // The primary retires an index without waiting for a standby's transactions, and one that holds
  // its locks already would not hear of it. The news is replayed before any row that the index
  // lacks.
  AcceptInvalidationMessages();
  filter::Directory directory;
  if (!read_if_trusted(index, snapshot_horizon, directory)) return nullptr;
  const uint32_t count = directory.live.layer_count;
  auto* reader = static_cast<Reader*>(palloc0(sizeof(Reader) + count * sizeof(Layer)));
  reader->backdated_inserts_at_open_ = backdated_inserts_;
  reader->snapshot_horizon_ = snapshot_horizon;
  reader->rate_ = directory.rate;
  reader->index_ = index;
  reader->kind_ = &directory.kind();
  reader->layers_ = {reinterpret_cast<Layer*>(reader + 1), count};
  for (uint32_t number = 0; number < count; ++number) {
    Layer& layer = reader->layers_[count - 1 - number];
    layer.stored = LayerRef::of(directory.live, number);
    layer.probes_until_copy = layer.shape().groups * kProbesPerCopiedPage;
  }
  return reader;
}

Reader* Reader::open_for_lookups(Relation index, uint64_t snapshot_horizon) {
  Reader* reader = open(index, snapshot_horizon);
  if (reader != nullptr) {
    pgstat_count_index_scan(index);
  } else if (wants_reasons()) {
    report_unused(RelationGetRelid(index), why_unusable(index, snapshot_horizon));
  }
  return reader;
}

void Reader::close() {
  if (copies_ != nullptr) MemoryContextDelete(copies_);
  pfree(this);
}

// A row bears the number of the command that writes it. If that command has called a function
// which began later ones, their snapshots see even the rows that it has yet to write.
void Reader::note_insert() {
  if (!ActiveSnapshotSet() || GetActiveSnapshot()->curcid < GetCurrentCommandId(false)) {
    ++backdated_inserts_;
  }
}

// Trusts neither the copies nor the list of layers.
bool Reader::may_now_contain(uint64_t hash) const {
  filter::Directory directory;
  if (!read_if_trusted(index_, snapshot_horizon_, directory)) return true;
  for (uint32_t number = directory.live.layer_count; number-- > 0;) {
    if (page_may_contain(LayerRef::of(directory.live, number), hash)) return true;
  }
  return false;
}

bool Reader::page_may_contain(const LayerRef& layer, uint64_t hash) const {
  bool found = true;
  const filter::Shape& shape = layer.layer.shape;
  with_probe_page({index_, false}, layer, shape.group_of(hash),
                  [&](const filter::Page& page) { found = kind_->may_contain(shape, page, hash); });
  return found;
}

bool Reader::shared_may_contain(Layer& layer, uint64_t hash) {
  const bool found = page_may_contain(layer.stored, hash);
  if (--layer.probes_until_copy == 0) make_copy(layer);
  return found;
}

void Reader::make_copy(Layer& layer) {
  const size_t limit = static_cast<size_t>(cache_kilobytes) * 1024 / sizeof(filter::Body);
  if (pages_copied >= limit) return;
  const size_t pages = std::min<size_t>(layer.shape().groups, limit - pages_copied);
  if (copies_ == nullptr) {
    copies_ = AllocSetContextCreate(GetMemoryChunkContext(this), "prefilter copies",
                                    ALLOCSET_SMALL_SIZES);
    release_.func = [](void* self) { pages_copied -= static_cast<Reader*>(self)->copied_pages_; };
    release_.arg = this;
    MemoryContextRegisterResetCallback(copies_, &release_);
  }
  auto* const copy = reinterpret_cast<filter::Body*>(CACHELINEALIGN(
      allocate_for_random_access(copies_, pages * sizeof(filter::Body) + PG_CACHE_LINE_SIZE)));
  copied_pages_ += pages;
  pages_copied += pages;

  // The copy is trusted as it is, so it ends before the first page in doubt.
  layer.copy = copy;
  for (uint32_t group = 0; group < pages && layer.copied_groups == group; ++group) {
    CHECK_FOR_INTERRUPTS();
    with_probe_page({index_, false}, layer.stored, group, [&](const filter::Page& page) {
      if (page.intact()) copy[layer.copied_groups++] = page.body;
    });
  }
}

const char* why_unusable(Relation index, uint64_t snapshot_horizon) {
  filter::Directory directory;
  if (!index->rd_index->indisvalid) return "the index is invalid";
  if (!try_read_directory({index, false}, directory)) return "the index is damaged";
  if (!directory.live.exists()) return "the index is still loading";
  if (const char* reason = why_bypassed()) return reason;
  if (snapshot_horizon < directory.live.horizon) return "the index is newer than a snapshot in use";
  return nullptr;
}

// The table is not locked. A concurrent REINDEX or DROP then does not wait for this connection, but
// Reader::open() copes with that, as it must on a standby.
void with_reader(Oid index_oid, uint64_t snapshot_horizon, Callback<void(Reader*)> ask) {
  Relation index = OidIsValid(index_oid) ? try_relation_open(index_oid, AccessShareLock) : nullptr;
  if (index == nullptr) return ask(nullptr);
  Reader* reader =
      is_prefilter(index) ? Reader::open_for_lookups(index, snapshot_horizon) : nullptr;
  ask(reader);
  if (reader != nullptr) reader->close();
  relation_close(index, AccessShareLock);
}

Survey survey(const File& file, const filter::Kind& kind, const filter::Generation& generation) {
  Survey total{};
  double refusal_rate = 1;
  for (uint32_t number = 0; number < generation.layer_count; ++number) {
    const LayerRef layer = LayerRef::of(generation, number);
    const filter::Shape& shape = layer.layer.shape;
    double rates = 0;
    for (uint32_t group = 0; group < shape.groups; ++group) {
      pause_point();
      const Buffer buffer = file.lock_block(layer.layer.first_block + group, BUFFER_LOCK_SHARE);
      const filter::Page& page = page_in(buffer);
      if (page.stamp == layer.stamp(group) && page.intact()) {
        total.keys += page.counts.keys;
        total.pinned += page.counts.pinned;
        rates += kind.false_positive_rate(shape, page);
      } else {
        ++(page.stamp == filter::kSaturated ? total.saturated_pages : total.damaged_pages);
        rates += 1;
      }
      UnlockReleaseBuffer(buffer);
    }
    refusal_rate *= 1 - rates / shape.groups;
  }
  total.false_positive_rate = generation.exists() ? 1 - refusal_rate : 1;
  return total;
}

}  // namespace hellpk::pg::prefilter

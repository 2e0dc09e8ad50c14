#include "pg/prefilter/reader.h"

#include "pg/prefilter/compat.h"
#include "pg/prefilter/memory.h"
#include "pg/prefilter/settings.h"

extern "C" {
#include <access/transam.h>
#include <miscadmin.h>
#include <storage/procarray.h>
#include <utils/memutils.h>
}

namespace hellpk::pg::prefilter {
namespace {

// Copying a page costs about as much as this many probes save by it.
constexpr int64_t kProbesPerCopiedPage = 24;

// By all of this connection's readers.
size_t bytes_copied = 0;

uint64_t widen(TransactionId recent) {
  const FullTransactionId next = ReadNextFullTransactionId();
  return U64FromFullTransactionId(next) +
         static_cast<int32>(recent - XidFromFullTransactionId(next));
}

}  // namespace

uint64_t horizon_of(Snapshot snapshot) { return widen(snapshot->xmin); }

uint64_t oldest_horizon(Relation heap) { return widen(GetOldestNonRemovableTransactionId(heap)); }

Reader* Reader::open(Relation index, uint64_t snapshot_horizon) {
  filter::Directory directory;
  if (!index->rd_index->indisvalid || !try_read_directory({index, false}, directory) ||
      !directory.live.exists() || snapshot_horizon < directory.live.horizon) {
    return nullptr;
  }
  auto* reader = static_cast<Reader*>(palloc(sizeof(Reader)));
  reader->index_ = index;
  reader->kind_ = &directory.kind();
  reader->copy_ = nullptr;
  reader->live_ = directory.live;
  reader->probes_until_copy_ =
      static_cast<int64_t>(directory.live.probe_pages()) * kProbesPerCopiedPage;
  return reader;
}

bool Reader::shared_may_contain(uint64_t hash) {
  const bool copy_due = probes_until_copy_ > 0;
  bool found = false;
  for (uint32_t number = live_.layer_count; !found && number-- > 0; --probes_until_copy_) {
    const LayerRef layer = LayerRef::of(live_, number);
    const filter::Shape& shape = layer.layer.shape;
    found = true;
    with_probe_page({index_, false}, layer, shape.group_of(hash), [&](const filter::Page& page) {
      found = kind_->may_contain(shape, page, hash);
    });
  }
  if (copy_due && probes_until_copy_ <= 0) make_copy();
  return found;
}

void Reader::make_copy() {
  copy_bytes_ = live_.probe_pages() * sizeof(filter::Body);
  if (bytes_copied + copy_bytes_ > static_cast<size_t>(cache_kilobytes) * 1024) return;
  MemoryContext context = GetMemoryChunkContext(this);
  void* memory = allocate_for_random_access(context, copy_bytes_ + PG_CACHE_LINE_SIZE);
  auto* const copy = reinterpret_cast<filter::Body*>(CACHELINEALIGN(memory));

  filter::Body* body = copy;
  for (uint32_t number = 0; number < live_.layer_count; ++number) {
    const LayerRef layer = LayerRef::of(live_, number);
    for (uint32_t group = 0; group < layer.layer.shape.groups; ++group) {
      CHECK_FOR_INTERRUPTS();
      bool sound = false;
      with_probe_page({index_, false}, layer, group, [&](const filter::Page& page) {
        sound = page.intact();
        *body++ = page.body;
      });
      if (!sound) return pfree(memory);
    }
  }
  copy_ = copy;
  bytes_copied += copy_bytes_;
  release_.func = [](void* reader) { bytes_copied -= static_cast<Reader*>(reader)->copy_bytes_; };
  release_.arg = this;
  MemoryContextRegisterResetCallback(context, &release_);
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

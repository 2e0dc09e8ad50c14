#include "pg/prefilter/index/pages.h"

#include <algorithm>

#include "pg/base/compat.h"

extern "C" {
#include <access/generic_xlog.h>
#include <access/xloginsert.h>
#include <catalog/pg_control.h>
#include <common/hashfn.h>
#include <miscadmin.h>
#include <pgstat.h>
}

namespace hellpk::pg::prefilter {
namespace {

using filter::Directory;

constexpr BlockNumber kMetapage = 0;
// A small record takes about this much WAL; an image takes a block.
constexpr size_t kBytesPerChange = 100;

static_assert(offsetof(filter::Page, stamp) == SizeOfPageHeaderData);

// Redo zeroes everything from pd_lower to pd_upper, so the contents must end below pd_lower.
void init_page(Buffer buffer, size_t used_bytes) {
  PageInit(BufferGetPage(buffer), BLCKSZ, 0);
  reinterpret_cast<PageHeader>(BufferGetPage(buffer))->pd_lower = used_bytes;
}

void set_lsn(std::span<const Buffer> buffers, XLogRecPtr lsn) {
  for (const Buffer buffer : buffers) PageSetLSN(BufferGetPage(buffer), lsn);
}

// Runs `change`, which must not fail, and logs the pages whole in one record.
template <typename Change>
void rewrite(const File& file, std::span<const Buffer> buffers, Change change) {
  if (file.logged) XLogEnsureRecordSpace(static_cast<int>(buffers.size()), 0);
  START_CRIT_SECTION();
  change();
  for (const Buffer buffer : buffers) MarkBufferDirty(buffer);
  if (file.logged) {
    XLogBeginInsert();
    for (size_t block = 0; block < buffers.size(); ++block) {
      XLogRegisterBuffer(block, buffers[block], REGBUF_FORCE_IMAGE | REGBUF_STANDARD);
    }
    set_lsn(buffers, XLogInsert(RM_XLOG_ID, XLOG_FPI));
  }
  END_CRIT_SECTION();
}

void format_page(const File& file, Buffer buffer, filter::Stamp stamp) {
  rewrite(file, {&buffer, 1}, [&] {
    init_page(buffer, sizeof(filter::Page));
    page_in(buffer).format(stamp);
  });
}

// One block's part of a generic WAL record: a series of (offset, length, bytes). GenericXLogFinish
// would find the same by comparing whole pages, at several times the cost of the rest of an insert.
class Delta {
 public:
  void add(const filter::Page& page, const void* from, size_t size) {
    const auto offset = static_cast<const char*>(from) - reinterpret_cast<const char*>(&page);
    const OffsetNumber header[2] = {static_cast<OffsetNumber>(offset),
                                    static_cast<OffsetNumber>(size)};
    Assert(size_ + sizeof header + size <= sizeof bytes_);
    memcpy(bytes_ + size_, header, sizeof header);
    memcpy(bytes_ + size_ + sizeof header, from, size);
    size_ += sizeof header + size;
  }

  void attach_to(uint8 block) { XLogRegisterBufData(block, bytes_, size_); }

 private:
  static constexpr size_t kHeaderBytes = 2 * sizeof(OffsetNumber);
  // A patch that passes require_in_bounds() touches at most two chunks, and so two of their checks.
  static constexpr size_t kPatchBytes =
      2 * kHeaderBytes + 2 * sizeof(uint16_t) + filter::kChunkBytes;

  char bytes_[kHeaderBytes + sizeof(filter::Counts) + filter::kMaxPatches * kPatchBytes];
  int size_ = 0;
};

// Call before the critical section, in which an error would stop the server.
void require_in_bounds(std::span<const filter::Patch> patches) {
  const auto fits = [](const filter::Patch& patch) {
    return patch.page < filter::kMaxGroupPages && patch.size > 0 &&
           patch.size <= filter::kChunkBytes && patch.offset <= filter::kBodyBytes - patch.size;
  };
  if (patches.size() > filter::kMaxPatches || !std::ranges::all_of(patches, fits)) {
    elog(ERROR, "change to a prefilter page is out of bounds");
  }
}

void apply(const filter::Patch& patch, filter::Page& page) {
  memcpy(&page.body[patch.offset], patch.bytes, patch.size);
  page.seal(patch.offset, patch.size);
}

Directory& directory_in(Buffer buffer) {
  return *reinterpret_cast<Directory*>(PageGetContents(BufferGetPage(buffer)));
}

void store_directory(const File& file, Buffer buffer, Directory& directory) {
  directory.seal();
  rewrite(file, {&buffer, 1}, [&] {
    init_page(buffer, SizeOfPageHeaderData + sizeof directory);
    directory_in(buffer) = directory;
  });
  UnlockReleaseBuffer(buffer);
}

// A lookup reads two pages of every partition's filter, and finding them in the buffer table was
// most of its time. So the connection remembers where it last found each. Such a pin does not count
// as a use against eviction, so now and then a page is looked up all the same.
Buffer read_shared_block(Relation index, BlockNumber block) {
  constexpr uint32_t kRemembered = 1 << 14;
  constexpr uint8_t kPinsPerLookup = 16;
  static Buffer buffers[kRemembered];
  static uint8_t pins_left[kRemembered];
  const uint32_t slot = (murmurhash32(RelationGetRelid(index)) + block) % kRemembered;
  if (pins_left[slot] > 0 && pin_recent_buffer(index, block, buffers[slot])) {
    --pins_left[slot];
    pgstat_count_buffer_read(index);
    pgstat_count_buffer_hit(index);
    return buffers[slot];
  }
  buffers[slot] = ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_ZERO_ON_ERROR, nullptr);
  pins_left[slot] = kPinsPerLookup;
  return buffers[slot];
}

Buffer append_block(const File& file) {
  return ReadBufferExtended(file.index, file.fork, P_NEW, RBM_ZERO_AND_LOCK, file.strategy);
}

}  // namespace

Buffer File::lock_block(BlockNumber block, int mode) const {
  const bool ordinary =
      strategy == nullptr && fork == MAIN_FORKNUM && !RelationUsesLocalBuffers(index);
  const Buffer buffer = ordinary
                            ? read_shared_block(index, block)
                            : ReadBufferExtended(index, fork, block, RBM_ZERO_ON_ERROR, strategy);
  LockBuffer(buffer, mode);
  return buffer;
}

bool try_read_directory(const File& file, Directory& directory) {
  const Buffer buffer = file.lock_block(kMetapage, BUFFER_LOCK_SHARE);
  directory = directory_in(buffer);
  UnlockReleaseBuffer(buffer);
  return directory.intact();
}

Directory read_directory(const File& file) {
  Directory directory;
  if (!try_read_directory(file, directory)) report_unreadable(file.index, directory, ERROR);
  return directory;
}

void report_unreadable(Relation index, const Directory& directory, int level) {
  const char* name = RelationGetRelationName(index);
  const bool foreign =
      directory.magic == filter::kMagic && directory.version != filter::kFormatVersion;
  ereport(level, errcode(foreign ? ERRCODE_FEATURE_NOT_SUPPORTED : ERRCODE_INDEX_CORRUPTED),
          foreign
              ? errmsg("prefilter \"%s\" has unknown format version %u", name, directory.version)
              : errmsg("prefilter \"%s\" has a damaged metapage", name),
          errhint("Please REINDEX it."));
}

void create_directory(const File& file, Directory directory) {
  store_directory(file, append_block(file), directory);
}

Directory update_directory(const File& file, Callback<void(Directory&)> change) {
  const Buffer buffer = file.lock_block(kMetapage, BUFFER_LOCK_EXCLUSIVE);
  Directory directory = directory_in(buffer);
  if (!directory.intact()) report_unreadable(file.index, directory, ERROR);
  change(directory);
  store_directory(file, buffer, directory);
  return directory;
}

void format_layer(const File& file, const LayerRef& layer, uint32_t first, uint32_t end) {
  Assert(first <= end && end <= layer.layer.shape.pages());
  const BlockNumber existing = RelationGetNumberOfBlocksInFork(file.index, file.fork);
  if (layer.layer.first_block > existing) {
    ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
            errmsg("prefilter \"%s\" is missing pages", RelationGetRelationName(file.index)),
            errhint("Please REINDEX it."));
  }
  for (uint32_t ordinal = first; ordinal < end; ++ordinal) {
    CHECK_FOR_INTERRUPTS();
    const BlockNumber block = layer.layer.first_block + ordinal;
    const Buffer buffer =
        block < existing ? file.lock_block(block, BUFFER_LOCK_EXCLUSIVE) : append_block(file);
    // A page with this stamp was left, still empty, by an attempt that was cancelled. Keeping it
    // lets a large layer get done even under a short statement_timeout.
    if (page_in(buffer).stamp != layer.stamp(ordinal)) {
      format_page(file, buffer, layer.stamp(ordinal));
    }
    UnlockReleaseBuffer(buffer);
  }
}

// Its pages are formatted in order, and nothing else writes to them.
uint32_t count_formatted_pages(const File& file, const LayerRef& layer) {
  const BlockNumber existing = RelationGetNumberOfBlocksInFork(file.index, file.fork);
  const BlockNumber first_block = layer.layer.first_block;
  uint32_t low = 0;
  uint32_t high =
      std::min<uint64_t>(layer.layer.shape.pages(), existing - std::min(existing, first_block));
  // The last page comes first, since a layer at the end of the file is formatted as that grows.
  for (uint32_t ordinal = high - 1; low < high; ordinal = low + (high - low) / 2) {
    if (with_probe_page(file, layer, ordinal, [](const filter::Page&) {})) {
      low = ordinal + 1;
    } else {
      high = ordinal;
    }
  }
  return low;
}

LockedGroup::LockedGroup(const File& file, const LayerRef& layer, uint32_t group)
    : file_(file), layer_(layer), group_(group) {
  usable_ = lock_page(0) != nullptr;
  front_ = &page_in(buffers_[0]);
  // The damage may be this server's alone. A standby must learn that the page will miss keys.
  if (!usable_ && front_->stamp != filter::kSaturated &&
      read_directory(file).find(layer.generation) != nullptr) {
    saturate();
  }
}

void LockedGroup::unlock() {
  for (Buffer& buffer : buffers_) {
    if (buffer != InvalidBuffer) UnlockReleaseBuffer(buffer);
    buffer = InvalidBuffer;
  }
}

filter::Page* LockedGroup::lock_page(unsigned page) {
  Buffer& buffer = buffers_[page];
  if (buffer != InvalidBuffer) return &page_in(buffer);
  Assert(page == 0 || buffers_[0] != InvalidBuffer);
  const uint32_t ordinal = layer_.layer.ordinal_of(group_, page);
  buffer = file_.lock_block(layer_.layer.first_block + ordinal, BUFFER_LOCK_EXCLUSIVE);
  if (page_in(buffer).stamp == layer_.stamp(ordinal)) return &page_in(buffer);
  // Holding a later generation's page while waiting for another could deadlock with its writers.
  if (page != 0) {
    UnlockReleaseBuffer(buffer);
    buffer = InvalidBuffer;
  }
  return nullptr;
}

const filter::Body* LockedGroup::read(unsigned page, unsigned offset, unsigned size) {
  const filter::Page* locked = lock_page(page);
  return locked != nullptr && locked->intact(offset, size) ? &locked->body : nullptr;
}

void LockedGroup::write(std::span<const filter::Patch> patches, filter::Counts counts) {
  static_assert(filter::kMaxPatches < MAX_GENERIC_XLOG_PAGES);
  require_in_bounds(patches);
  if (kGenericWalLayoutIsKnown || !file_.logged) {
    write_with_own_record(patches, counts);
  } else {
    write_with_servers_record(patches, counts);
  }
}

void LockedGroup::write_with_servers_record(std::span<const filter::Patch> patches,
                                            filter::Counts counts) {
  GenericXLogState* record = GenericXLogStart(file_.index);
  const auto image_of = [&](unsigned page) -> filter::Page& {
    return *reinterpret_cast<filter::Page*>(GenericXLogRegisterBuffer(record, buffers_[page], 0));
  };
  image_of(0).counts = counts;
  for (const filter::Patch& patch : patches) apply(patch, image_of(patch.page));
  GenericXLogFinish(record);
}

void LockedGroup::write_with_own_record(std::span<const filter::Patch> patches,
                                        filter::Counts counts) {
  std::array<Buffer, MAX_GENERIC_XLOG_PAGES> touched{buffers_[0]};
  std::array<Delta, MAX_GENERIC_XLOG_PAGES> deltas;
  size_t touched_count = 1;

  START_CRIT_SECTION();
  front_->counts = counts;
  deltas[0].add(*front_, &front_->counts, sizeof counts);
  for (const filter::Patch& patch : patches) {
    size_t block = 0;
    while (block < touched_count && touched[block] != buffers_[patch.page]) ++block;
    if (block == touched_count) touched[touched_count++] = buffers_[patch.page];

    filter::Page& page = page_in(touched[block]);
    apply(patch, page);
    const unsigned first = patch.offset / filter::kChunkBytes;
    const unsigned last = (patch.offset + patch.size - 1) / filter::kChunkBytes;
    deltas[block].add(page, &page.checks[first], (last - first + 1) * sizeof page.checks[0]);
    deltas[block].add(page, &page.body[patch.offset], patch.size);
  }
  for (size_t block = 0; block < touched_count; ++block) MarkBufferDirty(touched[block]);
  if (file_.logged) {
    XLogBeginInsert();
    for (size_t block = 0; block < touched_count; ++block) {
      XLogRegisterBuffer(block, touched[block], REGBUF_STANDARD);
      deltas[block].attach_to(block);
    }
    set_lsn({touched.data(), touched_count}, XLogInsert(RM_GENERIC_ID, 0));
  }
  END_CRIT_SECTION();
}

void LockedGroup::saturate() {
  format_page(file_, buffers_[0], filter::kSaturated);
  usable_ = false;
}

void LockedGroup::edit(size_t changes, filter::Page* scratch, Callback<void(filter::Group&)> edit) {
  const unsigned pages = layer_.layer.shape.pages_per_group;
  if (changes * kBytesPerChange < pages * BLCKSZ) return edit(*this);

  for (unsigned page = 0; page < pages; ++page) {
    if (read(page, 0, filter::kBodyBytes) == nullptr) return saturate();
    scratch[page] = page_in(buffers_[page]);
  }
  filter::ScratchGroup copy(scratch);
  edit(copy);
  for (unsigned page = 0; page < pages; ++page) scratch[page].seal();
  rewrite(file_, {buffers_.data(), pages}, [&] {
    for (unsigned page = 0; page < pages; ++page) page_in(buffers_[page]) = scratch[page];
  });
}

}  // namespace hellpk::pg::prefilter

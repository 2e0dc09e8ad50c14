// The index's file: its metapage, its filter pages, and the WAL that describes changes to them.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "core/filter/directory.h"
#include "pg/base/callback.h"
#include "pg/base/server.h"

extern "C" {
#include <storage/bufmgr.h>
#include <utils/rel.h>
}

namespace hellpk::pg::prefilter {

static_assert(BLCKSZ >= sizeof(filter::Page), "the prefilter needs blocks of at least 8 kB");

// An index, and how to read and write it.
struct File {
  Relation index;
  bool logged;  // false also during a build, which logs every page once at its end
  BufferAccessStrategy strategy = nullptr;
  ForkNumber fork = MAIN_FORKNUM;

  static File of(Relation index, BufferAccessStrategy strategy = nullptr) {
    return {index, RelationNeedsWAL(index), strategy};
  }

  // A block that fails the server's own checks reads as zeros, and so has nobody's stamp.
  Buffer lock_block(BlockNumber block, int mode) const;
};

inline filter::Page& page_in(Buffer buffer) {
  return *reinterpret_cast<filter::Page*>(BufferGetPage(buffer));
}

// Returns false if the metapage is damaged, or of another format version.
bool try_read_directory(const File& file, filter::Directory& directory);
filter::Directory read_directory(const File& file);
void report_unreadable(Relation index, const filter::Directory& directory, int level);

// Writes the metapage of an empty file.
void create_directory(const File& file, filter::Directory directory);

// Runs `change` under the metapage's lock, and returns what was stored.
filter::Directory update_directory(const File& file, Callback<void(filter::Directory&)> change);

// A layer, with what its pages' stamps must say.
struct LayerRef {
  uint32_t generation;
  uint32_t number;
  filter::Layer layer;

  static LayerRef of(const filter::Generation& generation, uint32_t number) {
    return {generation.id, number, generation.layers[number]};
  }

  filter::Stamp stamp(uint32_t ordinal) const { return {generation, number, ordinal}; }
};

// Writes a layer's empty pages from ordinal `first` up to `end`, extending the file if need be. The
// caller holds the extension lock.
void format_layer(const File& file, const LayerRef& layer, uint32_t first, uint32_t end);

// How far a reserved layer has been formatted.
uint32_t count_formatted_pages(const File& file, const LayerRef& layer);

// Calls `visit` on a group's first page under a share lock, unless the page has another stamp.
template <typename Visit>
bool with_probe_page(const File& file, const LayerRef& layer, uint32_t group, Visit visit) {
  const Buffer buffer = file.lock_block(layer.layer.first_block + group, BUFFER_LOCK_SHARE);
  const filter::Page& page = page_in(buffer);
  const bool stamped = page.stamp == layer.stamp(group);
  if (stamped) visit(page);
  UnlockReleaseBuffer(buffer);
  return stamped;
}

// A group in shared buffers, locked exclusively from construction until unlock(). Each write is one
// small WAL record.
class LockedGroup final : public filter::Group {
 public:
  LockedGroup(const File& file, const LayerRef& layer, uint32_t group);
  void unlock();

  // If not, its generation has been replaced, or it answers "maybe" to all: it needs no key.
  bool usable() const { return usable_; }

  const filter::Body* read(unsigned page, unsigned offset, unsigned size) override;
  void write(std::span<const filter::Patch> patches, filter::Counts counts) override;
  void saturate() override;

  // Applies about `changes` changes in the cheaper way: one by one, or to a copy in `scratch` (of
  // kMaxGroupPages) that is logged as whole pages. `edit` is not called on a damaged copy.
  void edit(size_t changes, filter::Page* scratch, Callback<void(filter::Group&)> edit);

 private:
  filter::Page* lock_page(unsigned page);
  void write_with_own_record(std::span<const filter::Patch> patches, filter::Counts counts);
  void write_with_servers_record(std::span<const filter::Patch> patches, filter::Counts counts);

  const File& file_;
  const LayerRef& layer_;
  uint32_t group_;
  bool usable_;
  std::array<Buffer, filter::kMaxGroupPages> buffers_{};
};

}  // namespace hellpk::pg::prefilter

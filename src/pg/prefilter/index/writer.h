// Adds keys to a generation, and grows it when it fills.
#pragma once

#include <span>

#include "pg/prefilter/index/pages.h"

extern "C" {
#include <storage/itemptr.h>
}

namespace hellpk::pg::prefilter {

inline filter::Row row_at(BlockNumber block, OffsetNumber offset) {
  return filter::Row{block} << 16 | offset;
}

inline filter::Row row_at(const ItemPointerData& address) {
  return row_at(ItemPointerGetBlockNumber(&address), ItemPointerGetOffsetNumber(&address));
}

inline ItemPointerData address_of(filter::Row row) {
  ItemPointerData address;
  ItemPointerSet(&address, row >> 16, row & 0xffff);
  return address;
}

// For a row that is already in the heap. With `likely_present` it looks in every layer before it
// adds to the newest, so that repeats do not count as growth.
void add_to_all_generations(const File& file, filter::Entry entry, bool likely_present);

// Adds entries to the generation being loaded, a page at a time. Reorders and overwrites them.
void add_batch(const File& file, std::span<filter::Entry> entries);

// Makes an empty generation for about this many keys known to writers, as `next`.
void publish_generation(const File& file, double keys);

// Makes `next` the live generation, which frees the old one's pages.
void switch_generations(const File& file);

}  // namespace hellpk::pg::prefilter

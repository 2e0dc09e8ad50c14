// Fills a new generation from the heap while writes go on: for a deferred index, to merge layers,
// and to shed stale keys. The caller holds the table's ShareUpdateExclusiveLock.
#pragma once

#include <cstdint>

#include "pg/prefilter/index/pages.h"
#include "pg/prefilter/index/reader.h"

namespace hellpk::pg::prefilter {

// Publishes a new generation if the index has none, or if `live`, its survey, shows it needs one.
// `erased` is the number of entries that the calling VACUUM has just removed.
void start_load_if_due(const File& file, Relation heap, const Survey& live, double erased);

// Reads up to `budget` heap blocks, and takes those it read off the budget. Returns whether no load
// is left unfinished.
bool advance_load(const File& file, Relation heap, int64_t& budget);

}  // namespace hellpk::pg::prefilter

// Fills a new generation from the heap while writes go on: for a deferred index, to fold layers,
// and to shed stale keys. The caller holds the table's ShareUpdateExclusiveLock.
#pragma once

#include <cstdint>
#include <limits>

#include "pg/prefilter/pages.h"
#include "pg/prefilter/reader.h"

namespace hellpk::pg::prefilter {

// What VACUUM has just learnt about the table.
struct TableNews {
  double rows = std::numeric_limits<double>::infinity();
  double entries_removed = 0;
};

// Publishes a new generation if the index has none, or if `live`, its survey, shows it needs one.
void start_load_if_due(const File& file, Relation heap, const Survey& live, TableNews news);

// Reads up to `budget` heap blocks, and takes those it read off the budget. Returns whether no load
// is left unfinished.
bool advance_load(const File& file, Relation heap, int64_t& budget);

}  // namespace hellpk::pg::prefilter

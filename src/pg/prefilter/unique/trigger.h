// The trigger that keeps a key unique. The server copies it to each partition.
//
// Its WHEN clause is true for every key, and names the prefilter and a B-tree as regclass
// constants. Unlike arguments, those follow a rename, order a restore, and keep the indexes from
// being dropped.
#pragma once

#include <optional>

#include "pg/prefilter/index/partitions.h"

extern "C" {
#include <utils/reltrigger.h>
}

namespace hellpk::pg::prefilter {

inline constexpr char kUniqueTrigger[] = "_prefilter_unique";

bool is_unique_trigger_function(Oid function);
bool has_unique_trigger(Relation table);

// `when` is the stored WHEN clause, or null. Nothing unless it names a partitioned prefilter.
std::optional<GlobalIndex> index_named_in(const char* when);

// The table's trigger for this index, or null.
const Trigger* find_unique_trigger(Relation table, Oid index);

// For each of the table's own unique keys, the OIDs of the indexes that it needs, its prefilter
// first.
List* indexes_of_unique_keys(Relation table);

// Replaces the one that the index has, if any. REQUIRES: writers are locked out.
void create_unique_trigger(Relation table, const GlobalIndex& index, Oid btree);

}  // namespace hellpk::pg::prefilter

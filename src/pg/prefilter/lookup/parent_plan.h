// Lookups that are planned against a partitioned table alone.
//
// The plan has one node for the whole table, which is never run: expansion.h replaces it as the
// statement starts. Its qual holds all of the table's conditions. custom_exprs holds those on the
// key, with the column on the left, and custom_private what LookupField numbers.
#pragma once

#include <cstdint>

#include "pg/base/server.h"

extern "C" {
#include <nodes/extensible.h>
#include <nodes/pathnodes.h>
}

namespace hellpk::pg::prefilter {

inline constexpr char kLookupName[] = "Prefilter Lookup";

enum LookupField : uint8_t {
  // The partitioned prefilter's OID, in a list.
  kLookupIndex,
  // See LookupKey::describe().
  kLookupKey,
  // For each column of the key, the position of its condition in the qual, or -1.
  kLookupKeyQuals,
};

// Returns whether the table's partitions were left out of planning. If so, it now has its one path.
bool add_parent_path(PlannerInfo* root, RelOptInfo* table);

}  // namespace hellpk::pg::prefilter

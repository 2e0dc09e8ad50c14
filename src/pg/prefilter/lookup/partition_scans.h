// Asks the filters about a starting lookup's key, and writes a scan of each partition that passes.
#pragma once

#include "pg/prefilter/lookup/lookup_node.h"

extern "C" {
#include <executor/execdesc.h>
}

namespace hellpk::pg::prefilter {

// A lookup's table, and one of its partitions in the same range table. Both are locked.
struct Translation {
  Index parent_number;
  Index number;
  Oid parent;
  Oid partition;

  // These copy the parent's expressions, or the number of one of its columns, for the partition.
  List* expressions(List* parents) const;
  AttrNumber column(int parents) const;
};

struct PartitionScans {
  List* scans;
  List* translations;
  LookupCounts counts;
};

// Adds the partitions to the range table of the query's statement, which must be a private copy.
// With a reason not to probe, every partition passes that the conditions do not prune.
PartitionScans scan_passing_partitions(const QueryDesc* query, const CustomScan* lookup,
                                       const char* reason_not_to_probe);

}  // namespace hellpk::pg::prefilter

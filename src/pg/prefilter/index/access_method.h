// The access method's entry points. It stores and maintains filters; only the gate reads them.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <access/amapi.h>
#include <nodes/execnodes.h>
#include <nodes/pathnodes.h>
}

namespace hellpk::pg::prefilter {

IndexBuildResult* build(Relation heap, Relation index, IndexInfo* info);
void build_init_fork(Relation index);
char* build_phase_name(int64 phase);

IndexBulkDeleteResult* bulk_delete(IndexVacuumInfo* info, IndexBulkDeleteResult* stats,
                                   IndexBulkDeleteCallback is_dead, void* state);
IndexBulkDeleteResult* vacuum_cleanup(IndexVacuumInfo* info, IndexBulkDeleteResult* stats);

bool is_prefilter(const IndexOptInfo* index);
// Also true of a partitioned index.
bool is_prefilter(Relation index);

}  // namespace hellpk::pg::prefilter

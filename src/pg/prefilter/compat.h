// Differences between server versions that only the prefilter meets.
#pragma once

#include "pg/common/server.h"

extern "C" {
#include <commands/explain.h>
#include <commands/vacuum.h>
#include <executor/execPartition.h>
#include <executor/executor.h>
#include <nodes/nodeFuncs.h>
#include <utils/guc.h>
#include <utils/snapmgr.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#endif
}

namespace hellpk::pg::prefilter {

// Checks for interrupts, and sleeps if VACUUM's cost limit says so.
inline void pause_point() {
#if PG_VERSION_NUM >= 180000
  vacuum_delay_point(false);
#else
  vacuum_delay_point();
#endif
}

inline void restrict_search_path() {
#if PG_VERSION_NUM >= 170000
  RestrictSearchPath();
#endif
}

inline bool snapshots_expire() {
#if PG_VERSION_NUM >= 170000
  return false;
#else
  return OldSnapshotThresholdActive();
#endif
}

inline bool walk_expression(Node* node, bool (*walker)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return expression_tree_walker(node, walker, context);
#else
  return expression_tree_walker(node, reinterpret_cast<bool (*)()>(reinterpret_cast<void*>(walker)),
                                context);
#endif
}

inline void open_range_table_relation(EState* estate, Index entry) {
#if PG_VERSION_NUM >= 180000
  ExecGetRangeTableRelation(estate, entry, false);
#else
  ExecGetRangeTableRelation(estate, entry);
#endif
}

// Sets up an Append's run-time pruning for `owner`, and finds the subplans that outlive the initial
// round. Returns null, leaving `survivors` alone, if the Append prunes nothing.
inline PartitionPruneState* begin_pruning(PlanState* owner, const Append* append,
                                          Bitmapset** survivors) {
  const int count = list_length(append->appendplans);
#if PG_VERSION_NUM >= 180000
  if (append->part_prune_index < 0) return nullptr;
  return ExecInitPartitionExecPruning(owner, count, append->part_prune_index, append->apprelids,
                                      survivors);
#else
  if (append->part_prune_info == nullptr) return nullptr;
  return ExecInitPartitionPruning(owner, count, append->part_prune_info, survivors);
#endif
}

inline Bitmapset* matching_subplans(PartitionPruneState* pruning) {
#if PG_VERSION_NUM >= 180000
  return ExecFindMatchingSubPlans(pruning, false, nullptr);
#else
  return ExecFindMatchingSubPlans(pruning, false);
#endif
}

}  // namespace hellpk::pg::prefilter

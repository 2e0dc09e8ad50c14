// Differences between server versions.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <access/genam.h>
#include <access/nbtree.h>
#include <access/tableam.h>
#include <access/toast_internals.h>
#include <catalog/pg_class.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_namespace.h>
#include <catalog/pg_proc.h>
#include <commands/explain.h>
#include <commands/vacuum.h>
#include <executor/execPartition.h>
#include <executor/executor.h>
#include <miscadmin.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/cost.h>
#include <optimizer/restrictinfo.h>
#include <parser/parse_node.h>
#include <parser/parse_relation.h>
#include <partitioning/partprune.h>
#include <rewrite/rewriteHandler.h>
#include <storage/bufmgr.h>
#include <storage/lmgr.h>
#include <utils/acl.h>
#include <utils/guc.h>
#include <utils/rel.h>
#include <utils/selfuncs.h>
#include <utils/snapmgr.h>
#include <utils/syscache.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#include <commands/explain_state.h>
#endif
}

#if PG_VERSION_NUM < 160000
// Soft input errors arrived in 16; before that every error is raised.
#define ereturn(context, dummy_value, ...) \
  do {                                     \
    (void)(context);                       \
    ereport(ERROR, __VA_ARGS__);           \
  } while (0)
#endif

namespace hellpk::pg {

// Catalogs and privileges

inline bool owns_relation(Oid relation, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, relation, role);
#else
  return pg_class_ownercheck(relation, role);
#endif
}

inline AclResult execute_permission(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE);
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE);
#endif
}

inline AclResult usage_permission(Oid schema, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(NamespaceRelationId, schema, role, ACL_USAGE);
#else
  return pg_namespace_aclcheck(schema, role, ACL_USAGE);
#endif
}

// Whether the subcommand drops the indexes of the column that it names, to build them again.
inline bool rebuilds_indexes_of_column(AlterTableType subcommand) {
#if PG_VERSION_NUM >= 170000
  if (subcommand == AT_SetExpression) return true;
#endif
  return subcommand == AT_AlterColumnType;
}

// A copy of the catalog row that validating the column's NOT NULL wrote; null if there is none.
inline HeapTuple validated_not_null(Relation table, AttrNumber column) {
#if PG_VERSION_NUM >= 180000
  HeapTuple row = findNotNullConstraintAttnum(RelationGetRelid(table), column);
  return row != nullptr && reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row))->convalidated
             ? row
             : nullptr;
#else
  return TupleDescAttr(RelationGetDescr(table), column - 1)->attnotnull
             ? SearchSysCacheCopyAttNum(RelationGetRelid(table), column)
             : nullptr;
#endif
}

// The expression of a virtual generated column; null for any other column.
inline Node* virtual_column_expression([[maybe_unused]] Relation table,
                                       [[maybe_unused]] int position) {
#if PG_VERSION_NUM >= 180000
  if (TupleDescAttr(table->rd_att, position)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL) {
    return build_generation_expression(table, position + 1);
  }
#endif
  return nullptr;
}

// Replaces references to virtual generated columns, which no tuple stores, by their expressions.
inline Node* expand_virtual_columns(Node* expression, [[maybe_unused]] Relation table) {
#if PG_VERSION_NUM >= 180000
  return expand_generated_columns_in_expr(expression, table, 1);
#else
  return expression;
#endif
}

// Storage

// The layout of a generic WAL record is private to generic_xlog.c. Raise this only after reading
// applyPageRedo() in the new version, and passing test/t/prefilter_crash.pl with it.
inline constexpr bool kGenericWalLayoutIsKnown = PG_VERSION_NUM < 190000;

inline Oid file_number_of(Relation relation) {
#if PG_VERSION_NUM >= 160000
  return relation->rd_locator.relNumber;
#else
  return relation->rd_node.relNode;
#endif
}

// Pins the buffer if it still holds this block of the relation's main fork.
inline bool pin_recent_buffer(Relation relation, BlockNumber block, Buffer buffer) {
#if PG_VERSION_NUM >= 160000
  return ReadRecentBuffer(relation->rd_locator, MAIN_FORKNUM, block, buffer);
#else
  return ReadRecentBuffer(relation->rd_node, MAIN_FORKNUM, block, buffer);
#endif
}

// Appends one page of zeros, which the heap initialises when it first uses it.
inline BlockNumber extend_by_one_page(Relation table) {
#if PG_VERSION_NUM >= 160000
  BufferManagerRelation target{};
  target.rel = table;
  const Buffer buffer = ExtendBufferedRel(target, MAIN_FORKNUM, nullptr, 0);
#else
  LockRelationForExtension(table, ExclusiveLock);
  const Buffer buffer = ReadBuffer(table, P_NEW);
  UnlockRelationForExtension(table, ExclusiveLock);
#endif
  const BlockNumber block = BufferGetBlockNumber(buffer);
  ReleaseBuffer(buffer);
  return block;
}

// The leaf where `key` belongs, share-locked; InvalidBuffer in an empty index.
inline Buffer find_btree_leaf(Relation index, [[maybe_unused]] Relation table, BTScanInsert key) {
  Buffer leaf = InvalidBuffer;
#if PG_VERSION_NUM >= 170000
  _bt_freestack(_bt_search(index, table, key, &leaf, BT_READ));
#elif PG_VERSION_NUM >= 160000
  _bt_freestack(_bt_search(index, table, key, &leaf, BT_READ, nullptr));
#else
  _bt_freestack(_bt_search(index, key, &leaf, BT_READ, nullptr));
#endif
  return leaf;
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// The snapshot under which the server reads the chunks of a TOASTed value.
inline SnapshotData toast_snapshot() {
#if PG_VERSION_NUM >= 180000
  return *get_toast_snapshot();
#else
  SnapshotData snapshot{};
  init_toast_snapshot(&snapshot);
  return snapshot;
#endif
}

inline bool snapshots_expire() {
#if PG_VERSION_NUM >= 170000
  return false;
#else
  return OldSnapshotThresholdActive();
#endif
}

// Planner and executor

inline bool walk_expression(Node* node, bool (*walker)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return expression_tree_walker(node, walker, context);
#else
  return expression_tree_walker(node, reinterpret_cast<bool (*)()>(reinterpret_cast<void*>(walker)),
                                context);
#endif
}

// Before 18 a SQL function keeps its plans outside the plan cache, for up to a transaction. The
// name of the context that they are made in is the only sign of that.
inline bool plan_ignores_invalidation([[maybe_unused]] MemoryContext planner_context) {
#if PG_VERSION_NUM >= 180000
  return false;
#else
  return strcmp(planner_context->name, "SQL function") == 0;
#endif
}

inline bool walk_raw_expression(Node* node, bool (*walker)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return raw_expression_tree_walker(node, walker, context);
#else
  return raw_expression_tree_walker(
      node, reinterpret_cast<bool (*)()>(reinterpret_cast<void*>(walker)), context);
#endif
}

// Has privileges and row security on the item's table judged for `role`, as a view does.
inline void check_access_as(ParseNamespaceItem* item, Oid role) {
#if PG_VERSION_NUM >= 160000
  item->p_perminfo->checkAsUser = role;
#else
  item->p_rte->checkAsUser = role;
#endif
}

inline void take_range_table(Query* query, const ParseState* parser) {
  query->rtable = parser->p_rtable;
#if PG_VERSION_NUM >= 160000
  query->rteperminfos = parser->p_rteperminfos;
#endif
}

inline void run_to_end(QueryDesc* execution) {
#if PG_VERSION_NUM >= 180000
  ExecutorRun(execution, ForwardScanDirection, 0);
#else
  ExecutorRun(execution, ForwardScanDirection, 0, true);
#endif
}

inline double array_length_estimate([[maybe_unused]] PlannerInfo* root, Node* array) {
#if PG_VERSION_NUM >= 170000
  return estimate_array_length(root, array);
#else
  return estimate_array_length(array);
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

// For a zeroed Append that the planner did not make.
inline void prune_nothing([[maybe_unused]] Append* append) {
#if PG_VERSION_NUM >= 180000
  append->part_prune_index = -1;
#endif
}

// Whether an Append of these scans of the table's partitions would skip some of them as it runs.
inline bool prunes_when_run(PlannerInfo* root, RelOptInfo* table, List* scans) {
  List* conditions = extract_actual_clauses(table->baserestrictinfo, false);
  if (!enable_partition_pruning || conditions == NIL) return false;
#if PG_VERSION_NUM >= 180000
  return make_partition_pruneinfo(root, table, scans, conditions) >= 0;
#else
  return make_partition_pruneinfo(root, table, scans, conditions) != nullptr;
#endif
}

// Whose privileges count for an entry of a finished statement's range table.
inline Oid role_that_reads(const PlannedStmt* statement, Index number) {
  auto* entry = list_nth_node(RangeTblEntry, statement->rtable, static_cast<int>(number) - 1);
#if PG_VERSION_NUM >= 160000
  const Oid role = entry->perminfoindex == 0
                       ? InvalidOid
                       : getRTEPermissionInfo(statement->permInfos, entry)->checkAsUser;
#else
  const Oid role = entry->checkAsUser;
#endif
  return OidIsValid(role) ? role : GetUserId();
}

// Adds a partition to a finished statement's range table, as the planner would have, and returns
// its number. `column_in_partition` translates the number of one of the parent's columns.
template <typename Translate>
Index add_partition_entry(PlannedStmt* statement, Index parent, Relation partition,
                          [[maybe_unused]] const Translate& column_in_partition) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  *entry = *list_nth_node(RangeTblEntry, statement->rtable, static_cast<int>(parent) - 1);
  entry->relid = RelationGetRelid(partition);
  entry->relkind = partition->rd_rel->relkind;
  entry->inh = false;
  entry->alias = entry->eref = makeAlias(entry->eref->aliasname, NIL);
#if PG_VERSION_NUM >= 160000
  entry->perminfoindex = 0;
#else
  const Bitmapset* updated = entry->updatedCols;
  entry->requiredPerms = 0;
  entry->selectedCols = entry->insertedCols = entry->updatedCols = nullptr;
  entry->extraUpdatedCols = nullptr;
  for (int member = -1; (member = bms_next_member(updated, member)) >= 0;) {
    const int column = column_in_partition(member + FirstLowInvalidHeapAttributeNumber);
    entry->updatedCols =
        bms_add_member(entry->updatedCols, column - FirstLowInvalidHeapAttributeNumber);
  }
#endif
  statement->rtable = lappend(statement->rtable, entry);
  const int number = list_length(statement->rtable);
#if PG_VERSION_NUM >= 180000
  statement->unprunableRelids = bms_add_member(bms_copy(statement->unprunableRelids), number);
#endif
  return number;
}

inline Bitmapset* matching_subplans(PartitionPruneState* pruning) {
#if PG_VERSION_NUM >= 180000
  return ExecFindMatchingSubPlans(pruning, false, nullptr);
#else
  return ExecFindMatchingSubPlans(pruning, false);
#endif
}

// Maintenance

// Checks for interrupts, and sleeps if VACUUM's cost limit says so.
inline void pause_point() {
#if PG_VERSION_NUM >= 180000
  vacuum_delay_point(false);
#else
  vacuum_delay_point();
#endif
}

inline void disable_transaction_timeout() {
#if PG_VERSION_NUM >= 170000
  SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

}  // namespace hellpk::pg

// Differences between server versions that attached tables meet.
#pragma once

#include "pg/common/server.h"

extern "C" {
#include <access/nbtree.h>
#include <access/tableam.h>
#include <catalog/pg_constraint.h>
#include <commands/explain.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#include <commands/explain_state.h>
#endif
#include <storage/bufmgr.h>
#include <storage/lmgr.h>
#include <utils/rel.h>
#include <utils/selfuncs.h>
#include <utils/syscache.h>
}

namespace hellpk::pg {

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

inline Oid file_number_of(Relation relation) {
#if PG_VERSION_NUM >= 160000
  return relation->rd_locator.relNumber;
#else
  return relation->rd_node.relNode;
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

inline double array_length_estimate([[maybe_unused]] PlannerInfo* root, Node* array) {
#if PG_VERSION_NUM >= 170000
  return estimate_array_length(root, array);
#else
  return estimate_array_length(array);
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

}  // namespace hellpk::pg

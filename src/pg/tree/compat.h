// What differs between server versions for trees.
#pragma once

#include "pg/fingerprint/compat.h"

extern "C" {
#include <access/genam.h>
#include <catalog/pg_proc.h>
#include <nodes/makefuncs.h>
#include <rewrite/rewriteHandler.h>
#include <utils/guc.h>
#include <utils/rel.h>
}

namespace hellpk::pg::tree {

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// Replaces references to virtual generated columns, which no tuple stores, by their expressions.
inline Node* expand_virtual_columns(Node* expression, [[maybe_unused]] Relation table) {
#if PG_VERSION_NUM >= 180000
  return expand_generated_columns_in_expr(expression, table, 1);
#else
  return expression;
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

inline AclResult execute_permission(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE);
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE);
#endif
}

inline constexpr const char* vacuum_options[] = {
    "skip_locked",
#if PG_VERSION_NUM >= 160000
    "skip_database_stats",
#endif
};

inline void disable_transaction_timeout() {
#if PG_VERSION_NUM >= 170000
  SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

}  // namespace hellpk::pg::tree

// hellpk_locality, which serves attached and clustered tables alike.
#include <algorithm>
#include <cmath>

#include "pg/placement/locality.h"

#include "pg/attach/attachment.h"
#include "pg/base/list.h"
#include "pg/base/privileges.h"
#include "pg/placement/clustering.h"

extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <funcapi.h>
#include <utils/fmgrprotos.h>
#include <utils/rel.h>
}

namespace hellpk::pg {
namespace {

Layout layout_of(Relation table) {
  if (const std::optional<Layout> clustering = clustering_of(table)) return *clustering;
  Attachment attachment = attachment_of(table);
  const NamedCheck& check = attachment.checks[kParentCheck];
  if (check.key == InvalidAttrNumber) {
    ereport(
        ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
        errmsg("table \"%s\" is neither clustered nor attached", RelationGetRelationName(table)),
        errhint("Call hellpk_cluster() or hellpk_attach() first."));
  }
  // Keys that predate an unvalidated CHECK may lie outside their parent's range.
  if (!check.validated) attachment.layout.index = InvalidOid;
  return attachment.layout;
}

Datum to_one_decimal(double value) {
  return DirectFunctionCall2(
      numeric_round, DirectFunctionCall1(float8_numeric, Float8GetDatum(value)), Int32GetDatum(1));
}

}  // namespace

HELLPK_FUNCTION(hellpk_locality) {
  const Oid id = PG_GETARG_OID(0);
  require_right_to_monitor(id);
  Relation table = table_open(id, AccessShareLock);
  layout_of(table);  // a partitioned table may have no partition to be refused for
  table_close(table, NoLock);

  const Locality sums = measure_locality(id, [](Relation leaf) { return layout_of(leaf); });
  const bool no_parents = sums.parents == 0;
  const double parents = std::max(sums.parents, 1.0);
  Datum values[] = {Int64GetDatum(std::llround(sums.rows)),
                    Int64GetDatum(std::llround(sums.parents)), to_one_decimal(sums.pages / parents),
                    to_one_decimal(sums.ideal_pages / parents),
                    BoolGetDatum(sums.pages > 2 * sums.ideal_pages)};
  bool nulls[] = {false, false, no_parents, no_parents, false};
  TupleDesc result = nullptr;
  get_call_result_type(fcinfo, nullptr, &result);
  return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(result), values, nulls));
}

// These two serve 0.1.0's hellpk_locality, until ALTER EXTENSION UPDATE replaces it.

HELLPK_FUNCTION(hellpk_page_of) {
  PG_RETURN_INT64(
      ItemPointerGetBlockNumberNoCheck(reinterpret_cast<ItemPointer>(PG_GETARG_POINTER(0))));
}

HELLPK_FUNCTION(hellpk_rows_per_page) {
  require_read_of_all_rows(PG_GETARG_OID(0));
  InitMaterializedSRF(fcinfo, 0);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  for (const Oid id : Each<Oid>(heap_leaves_of(PG_GETARG_OID(0)))) {
    Relation leaf = table_open(id, NoLock);
    const size_t reserved = attachment_of(leaf).layout.reserved_space();
    Datum values[] = {id, Float8GetDatum(rows_per_page(leaf, reserved, 200))};
    bool nulls[] = {false, false};
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    table_close(leaf, NoLock);
  }
  return Datum{0};
}

}  // namespace hellpk::pg

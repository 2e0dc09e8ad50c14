// What hellpk_locality needs to know of pages: a row's own, and how many rows fit on one.
#include <algorithm>
#include <cmath>

#include "pg/attach/attachment.h"
#include "pg/base/privileges.h"

extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <access/tableam.h>
#include <catalog/pg_inherits.h>
#include <funcapi.h>
#include <miscadmin.h>
#include <storage/bufmgr.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace hellpk::pg {
namespace {

// From the line pointers of evenly spaced pages, which give sizes as stored, after TOAST.
double mean_row_size(Relation table, BlockNumber sampled_pages) {
  const BlockNumber blocks = RelationGetNumberOfBlocks(table);
  double rows = 0;
  double bytes = 0;
  for (uint64 block = 0; block < blocks; block += 1 + blocks / sampled_pages) {
    CHECK_FOR_INTERRUPTS();
    const Buffer buffer = ReadBuffer(table, block);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    for (size_t offset = FirstOffsetNumber; offset <= PageGetMaxOffsetNumber(page); ++offset) {
      const ItemIdData* item = PageGetItemId(page, offset);
      if (!ItemIdIsNormal(item)) continue;
      rows += 1;
      bytes += MAXALIGN(ItemIdGetLength(item)) + sizeof(ItemIdData);
    }
    UnlockReleaseBuffer(buffer);
  }
  return rows > 0 ? bytes / rows : 0;
}

}  // namespace

HELLPK_FUNCTION(hellpk_page_of) {
  PG_RETURN_INT64(
      ItemPointerGetBlockNumberNoCheck(reinterpret_cast<ItemPointer>(PG_GETARG_POINTER(0))));
}

// One row for the table and for each of its partitions that has rows.
HELLPK_FUNCTION(hellpk_rows_per_page) {
  require_read_of_all_rows(PG_GETARG_OID(0));
  InitMaterializedSRF(fcinfo, 0);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);

  // A table that only inherits may have columns that the caller cannot read.
  const Oid root = PG_GETARG_OID(0);
  const List* tables = get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE
                           ? find_all_inheritors(root, AccessShareLock, nullptr)
                           : list_make1_oid(root);
  const BlockNumber sampled_pages = std::clamp(4000 / list_length(tables), 10, 200);

  ListCell* cell = nullptr;
  foreach (cell, tables) {
    Relation table = table_open(lfirst_oid(cell), AccessShareLock);
    const double size =
        table->rd_tableam == GetHeapamTableAmRoutine() ? mean_row_size(table, sampled_pages) : 0;
    if (size > 0) {
      const double usable = BLCKSZ - SizeOfPageHeaderData - attachment_of(table).reserved_space();
      Datum values[] = {lfirst_oid(cell), Float8GetDatum(std::max(1.0, std::floor(usable / size)))};
      bool nulls[] = {false, false};
      tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }
    table_close(table, NoLock);
  }
  return Datum{0};
}

}  // namespace hellpk::pg

#include "pg/encoding/table_scan.h"

#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/encoding/row_encoder.h"
#include "pg/table/read_access.h"
#include "pg/table/table_query.h"

extern "C" {
#include <access/table.h>
#include <utils/memutils.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg {
namespace {

// Selects the columns to encode, and returns an encoder for rows that begin with them.
const RowEncoder* select_columns(TableQuery& query, const TableScan& scan) {
  Bitmapset* chosen = nullptr;
  for (char* name : Each<char*>(scan.columns)) {
    chosen = bms_add_member(chosen, column_number(scan.table, name) - 1);
  }
  Relation table = table_open(scan.table, NoLock);
  const RowEncoder* encoder = RowEncoder::for_columns(RelationGetDescr(table), chosen);
  table_close(table, NoLock);
  int selected = 0;
  for (Field& field : encoder->fields) {
    query.select(query.column(field.position + 1));
    field.position = selected++;
  }
  return encoder;
}

}  // namespace

void scan_table(const TableScan& scan, Callback<void(const ScannedRow&)> visit) {
  lock_for_reading(scan.table);
  MemoryContext scan_context =
      AllocSetContextCreate(CurrentMemoryContext, "hellpk table scan", ALLOCSET_DEFAULT_SIZES);
  MemoryContext row_context =
      AllocSetContextCreate(scan_context, "hellpk scanned row", ALLOCSET_DEFAULT_SIZES);
  PushActiveSnapshot(scan.snapshot);
  in_context(scan_context, [&] {
    TableQuery query(scan.table);
    const RowEncoder* encoder = select_columns(query, scan);
    const size_t key_start = encoder->fields.size();
    for (char* name : Each<char*>(scan.key)) {
      query.select(query.column(column_number(scan.table, name)));
    }
    if (scan.filter != nullptr) query.where(scan.filter);

    ByteBuffer encoded;
    query.run(TableQuery::Workers::kNone, [&](TupleTableSlot* row) {
      in_context(row_context, [&] {
        encoded.clear();
        encoder->encode(row->tts_values, row->tts_isnull, encoded);
        visit({row->tts_values + key_start, row->tts_isnull + key_start, encoded.bytes()});
      });
      MemoryContextReset(row_context);
    });
  });
  PopActiveSnapshot();
  MemoryContextDelete(scan_context);
}

}  // namespace hellpk::pg

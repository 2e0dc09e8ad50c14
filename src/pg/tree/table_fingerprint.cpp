// table_fingerprint: from the table's tree, or else from its rows.
#include "pg/fingerprint/fingerprint_type.h"
#include "pg/table/read_access.h"
#include "pg/table/table_query.h"
#include "pg/tree/queries.h"

using namespace hellpk::pg;

HELLPK_FUNCTION(hellpk_table_fingerprint) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const Oid table = PG_GETARG_OID(0);
  hellpk::fingerprint::Fingerprint result;
  read_table(table, [&] {
    const KeyRange range = key_range_argument(table, fcinfo, 1);
    if (const auto stored = tree::fingerprint_of_range(table, range)) {
      result = *stored;
      return;
    }
    TableQuery query(table);
    query.select(query.fingerprint_of_rows());
    query.where_key_in(range);
    query.run(TableQuery::Workers::kAllowed,
              [&](TupleTableSlot* row) { result = as_fingerprint(row->tts_values[0]); });
  });
  return to_datum(result);
}

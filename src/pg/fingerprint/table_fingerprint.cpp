// table_fingerprint: from the table's tree, or else from its rows.
#include "pg/fingerprint/fingerprint_type.h"
#include "pg/fingerprint/read_access.h"
#include "pg/fingerprint/table_scan.h"
#include "pg/tree/queries.h"

extern "C" {
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

using namespace hellpk::pg;

HELLPK_FUNCTION(hellpk_table_fingerprint) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const Oid table = PG_GETARG_OID(0);
  Datum result = 0;
  read_table(table, [&] {
    const KeyRange range = key_range_argument(table, fcinfo, 1);
    if (const auto stored = tree::fingerprint_of_range(table, range)) {
      result = to_datum(*stored);
      return;
    }
    const char* schema = get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid));
    const char* target = psprintf("%s.range_fingerprint(t.*)", quote_identifier(schema));
    result = aggregate_over_range(table, target, range, RowOrder::any).value;
  });
  return result;
}

// table_fingerprint: from the table's tree, or else from its rows.
#include "pg/fingerprint/fingerprint_type.h"
#include "pg/fingerprint/row_encoder.h"
#include "pg/fingerprint/table_scan.h"
#include "pg/tree/queries.h"

extern "C" {
#include <access/relation.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace hellpk::pg {
namespace {

// The columns in name order, which spares the executor from building each row as one value.
const char* whole_row_arguments(Oid table) {
  Relation relation = relation_open(table, NoLock);
  TupleDesc descriptor = RelationGetDescr(relation);
  const auto fields = RowEncoder::for_columns(descriptor)->fields;
  StringInfoData list;
  initStringInfo(&list);
  for (const Field& field : fields) {
    appendStringInfo(&list, "%st.%s", list.len > 0 ? ", " : "",
                     quote_identifier(NameStr(TupleDescAttr(descriptor, field.position)->attname)));
  }
  relation_close(relation, NoLock);
  // A lone column of a composite type would be taken for the row.
  return fields.size() > 1 && fields.size() < FUNC_MAX_ARGS ? list.data : "t.*";
}

}  // namespace
}  // namespace hellpk::pg

using namespace hellpk::pg;

HELLPK_FUNCTION(hellpk_table_fingerprint) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const Oid table = PG_GETARG_OID(0);
  lock_for_reading(table);
  const KeyRange range = key_range_argument(table, fcinfo, 1);
  if (const auto stored = tree::fingerprint_of_range(table, range)) return to_datum(*stored);

  const char* schema = get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid));
  const char* target =
      psprintf("%s.range_fingerprint(%s)", quote_identifier(schema), whole_row_arguments(table));
  return aggregate_over_range(table, target, range, RowOrder::any).value;
}

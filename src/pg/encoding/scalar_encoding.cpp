#include "pg/encoding/scalar_encoding.h"

#include "pg/base/catalog.h"

extern "C" {
#include <catalog/pg_enum.h>
}

namespace hellpk::pg {

void encode_label(Oid enum_value, ByteBuffer& out) {
  HeapTuple tuple = SearchSysCache1(ENUMOID, ObjectIdGetDatum(enum_value));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for enum value %u", enum_value);
  encode_text(as_bytes(NameStr(fields_of<Form_pg_enum>(tuple)->enumlabel)), out);
  ReleaseSysCache(tuple);
}

}  // namespace hellpk::pg

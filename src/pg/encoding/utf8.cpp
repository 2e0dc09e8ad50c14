#include "pg/encoding/utf8.h"

extern "C" {
#include <catalog/namespace.h>
}

namespace hellpk::pg {

void with_utf8_client(Callback<void()> body) {
  const int wanted = GetDatabaseEncoding() == PG_SQL_ASCII ? PG_SQL_ASCII : PG_UTF8;
  const int client = pg_get_client_encoding();
  if (client == wanted) return body();

  if (SetClientEncoding(wanted) < 0 &&
      (PrepareClientEncoding(wanted) < 0 || SetClientEncoding(wanted) < 0)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot convert encoding %s to UTF8", GetDatabaseEncodingName()));
  }
  PG_TRY();
  { body(); }
  PG_FINALLY();
  { SetClientEncoding(client); }
  PG_END_TRY();
}

Bytes to_utf8(Bytes text) {
  if (!text_needs_conversion()) return text;
  const char* source = as_chars(text).data();
  const char* converted = pg_server_to_any(source, static_cast<int>(text.size()), PG_UTF8);
  return converted == source ? text : as_bytes(converted);
}

const char* from_utf8(std::string_view text, bool required) {
  char* const copy = pnstrdup(text.data(), text.size());
  const int size = static_cast<int>(text.size());
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_SQL_ASCII) return copy;
  if (required) return pg_any_to_server(copy, size, PG_UTF8);
  if (encoding == PG_UTF8) return pg_verifymbstr(copy, size, true) ? copy : nullptr;

  const Oid conversion = FindDefaultConversionProc(PG_UTF8, encoding);
  if (!OidIsValid(conversion)) return nullptr;
  const int capacity = size * MAX_CONVERSION_GROWTH + 1;
  auto* const converted = static_cast<unsigned char*>(palloc0(capacity));
  const int consumed = pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding,
                                                     reinterpret_cast<unsigned char*>(copy), size,
                                                     converted, capacity, true);
  return consumed == size ? reinterpret_cast<char*>(converted) : nullptr;
}

}  // namespace hellpk::pg

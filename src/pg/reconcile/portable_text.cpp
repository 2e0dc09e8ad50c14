#include <utility>

// The standard headers must come first.
#include "pg/reconcile/portable_text.h"

extern "C" {
#include <catalog/namespace.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <pgtime.h>
#include <utils/bytea.h>
#include <utils/float.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::reconcile {
namespace {

// The variables are swapped directly. Setting them for a whole scan would change the meaning of
// its filter, and setting them for each row would cost more than the row.
struct Settings {
  int date_style = USE_ISO_DATES;
  int interval_style = INTSTYLE_POSTGRES;
  int float_digits = 1;
  int bytea_format = BYTEA_OUTPUT_HEX;
  pg_tz* time_zone;

  void swap_with_session() {
    std::swap(date_style, DateStyle);
    std::swap(interval_style, IntervalStyle);
    std::swap(float_digits, extra_float_digits);
    std::swap(bytea_format, bytea_output);
    std::swap(time_zone, session_timezone);
  }
};

template <typename Body>
Datum under_portable_settings(Body body) {
  static pg_tz* utc = nullptr;
  if (utc == nullptr) utc = pg_tzset("GMT");
  Settings settings{.time_zone = utc};
  volatile Datum result = 0;
  settings.swap_with_session();
  PG_TRY();
  { result = body(); }
  PG_FINALLY();
  { settings.swap_with_session(); }
  PG_END_TRY();
  return result;
}

}  // namespace

char* print_portably(FmgrInfo& output, Datum value) {
  return DatumGetCString(under_portable_settings([&] { return FunctionCall1(&output, value); }));
}

Datum parse_portably(Oid type, const char* text) {
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(type, &input, &parameter);
  return under_portable_settings(
      [&] { return OidInputFunctionCall(input, const_cast<char*>(text), parameter, -1); });
}

std::string_view to_utf8(std::string_view text) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) return text;
  const char* converted = pg_server_to_any(text.data(), text.size(), PG_UTF8);
  return converted == text.data() ? text : converted;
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

}  // namespace hellpk::pg::reconcile

#include <utility>

// The standard headers must come first.
#include "pg/encoding/scalar_encoding.h"
#include "pg/reconcile/portable_text.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <parser/parse_type.h>
#include <pgtime.h>
#include <utils/bytea.h>
#include <utils/float.h>
#include <utils/guc.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
}

namespace hellpk::pg::reconcile {
namespace {

// The variables are swapped directly. Setting them for a whole scan would change the meaning of
// its filter, and setting them properly for each row costs more than the row.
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

// Such as regclass, and containers that might hold one.
bool may_hold_names(Oid type) {
  return type_is_array(type) || type_is_rowtype(type) || bare_type_name(type).starts_with("reg");
}

}  // namespace

PortableText::PortableText(Oid type, MemoryContext context)
    : may_hold_names_(may_hold_names(type)) {
  Oid function = InvalidOid;
  bool is_varlena = false;
  // xml is stored as text, of which its own output function drops a part.
  getTypeOutputInfo(type == XMLOID ? TEXTOID : type, &function, &is_varlena);
  fmgr_info_cxt(function, &output_, context);
  getTypeInputInfo(type, &function, &input_parameter_);
  fmgr_info_cxt(function, &input_, context);
}

template <typename Body>
Datum PortableText::under_portable_settings(Body body) const {
  static pg_tz* utc = nullptr;
  if (utc == nullptr) utc = pg_tzset("GMT");
  const int level = may_hold_names_ ? pin_text_settings() : 0;
  Settings settings{.time_zone = utc};
  volatile Datum result = 0;
  settings.swap_with_session();
  PG_TRY();
  { result = body(); }
  PG_FINALLY();
  { settings.swap_with_session(); }
  PG_END_TRY();
  if (level != 0) AtEOXact_GUC(true, level);
  return result;
}

char* PortableText::print(Datum value) {
  return DatumGetCString(under_portable_settings([&] { return FunctionCall1(&output_, value); }));
}

Datum PortableText::parse(const char* text) {
  return under_portable_settings(
      [&] { return InputFunctionCall(&input_, const_cast<char*>(text), input_parameter_, -1); });
}

std::string_view bare_type_name(Oid type) {
  Type entry = typeidType(type);
  const char* const name = typeTypeName(entry);
  ReleaseSysCache(entry);
  return name;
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

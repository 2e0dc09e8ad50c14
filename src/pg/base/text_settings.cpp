#include <utility>

#include "pg/base/text_settings.h"

extern "C" {
#include <miscadmin.h>
#include <pgtime.h>
#include <utils/bytea.h>
#include <utils/float.h>
#include <utils/guc.h>
}

namespace hellpk::pg {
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

}  // namespace

void with_text_settings(Callback<void()> body) {
  constexpr const char* kSettings[][2] = {
      {"search_path", "pg_catalog, pg_temp"},
      {"quote_all_identifiers", "off"},
      {"standard_conforming_strings", "on"},
      {"array_nulls", "on"},
      {"datestyle", "ISO, MDY"},
      {"intervalstyle", "postgres"},
      {"extra_float_digits", "1"},
      {"bytea_output", "hex"},
      {"lc_monetary", "C"},
  };
  const int level = NewGUCNestLevel();
  for (const auto& [name, value] : kSettings) {
    set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  }
  body();
  AtEOXact_GUC(false, level);
}

void with_output_settings(Callback<void()> body) {
  static pg_tz* utc = nullptr;
  if (utc == nullptr) utc = pg_tzset("GMT");
  Settings settings{.time_zone = utc};
  settings.swap_with_session();
  PG_TRY();
  { body(); }
  PG_FINALLY();
  { settings.swap_with_session(); }
  PG_END_TRY();
}

}  // namespace hellpk::pg

#include "pg/encoding/portable_text.h"

#include "pg/base/catalog.h"
#include "pg/base/text_settings.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_type.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {
namespace {

// A reg* value prints by search_path and money by lc_monetary, which only with_text_settings()
// pins. Any container might hold one, except a built-in range.
bool may_hold_names(Oid type) {
  const std::string_view name =
      NameStr(fields_of<Form_pg_type>(cached_row(TYPEOID, type))->typname);
  const bool is_range = type_is_range(type) || type_is_multirange(type);
  return (is_range && type >= FirstNormalObjectId) || type_is_array(type) ||
         type_is_rowtype(type) || name.starts_with("reg");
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

Datum PortableText::under_portable_settings(Callback<Datum()> body) const {
  Datum result = 0;
  const auto run = [&] { with_output_settings([&] { result = body(); }); };
  may_hold_names_ ? with_text_settings(run) : run();
  return result;
}

char* PortableText::print(Datum value) {
  return DatumGetCString(under_portable_settings([&] { return FunctionCall1(&output_, value); }));
}

Datum PortableText::parse(const char* text) {
  return under_portable_settings(
      [&] { return InputFunctionCall(&input_, const_cast<char*>(text), input_parameter_, -1); });
}

}  // namespace hellpk::pg

// Values as text that no setting and no database encoding has a say in.
#pragma once

#include <string_view>

#include "pg/base/callback.h"
#include "pg/base/server.h"

namespace hellpk::pg {

// Prints and parses a type's values as under DateStyle ISO, TimeZone UTC, an empty search_path and
// the other output settings' defaults. Bare money is the exception: it follows lc_monetary.
class PortableText {
 public:
  PortableText(Oid type, MemoryContext context);

  char* print(Datum value);
  Datum parse(const char* text);

 private:
  Datum under_portable_settings(Callback<Datum()> body) const;

  FmgrInfo output_;
  FmgrInfo input_;
  Oid input_parameter_;
  bool may_hold_names_;
};

}  // namespace hellpk::pg

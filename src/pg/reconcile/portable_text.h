// Values as text that no setting and no database encoding has a say in.
#pragma once

#include <string_view>

#include "pg/base/server.h"

namespace hellpk::pg::reconcile {

// Prints and parses a type's values as under DateStyle ISO, TimeZone UTC, an empty search_path and
// the other output settings' defaults.
class PortableText {
 public:
  PortableText(Oid type, MemoryContext context);

  char* print(Datum value);
  Datum parse(const char* text);

 private:
  template <typename Body>
  Datum under_portable_settings(Body body) const;

  FmgrInfo output_;
  FmgrInfo input_;
  Oid input_parameter_;
  bool may_hold_names_;
};

// Without its schema or quotes.
std::string_view bare_type_name(Oid type);

// From the database's encoding. SQL_ASCII is taken as it is.
std::string_view to_utf8(std::string_view text);

// To the database's encoding. Where that cannot be done: an error if `required`, or else null.
const char* from_utf8(std::string_view text, bool required);

}  // namespace hellpk::pg::reconcile

// Values as text that no setting and no database encoding has a say in.
#pragma once

#include <string_view>

#include "pg/common/server.h"

namespace hellpk::pg::reconcile {

// As under DateStyle ISO, TimeZone UTC and the other output settings' defaults.
char* print_portably(FmgrInfo& output, Datum value);
Datum parse_portably(Oid type, const char* text);

// From the database's encoding. SQL_ASCII is taken as it is.
std::string_view to_utf8(std::string_view text);

// To the database's encoding. Where that cannot be done: an error if `required`, or else null.
const char* from_utf8(std::string_view text, bool required);

}  // namespace hellpk::pg::reconcile

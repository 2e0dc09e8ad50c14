// Conversion between the database's encoding and UTF-8, which all that is portable uses.
#pragma once

#include "pg/base/byte_buffer.h"
#include "pg/base/callback.h"

extern "C" {
#include <mb/pg_wchar.h>
}

namespace hellpk::pg {

// SQL_ASCII says nothing about its bytes, so they are taken as they are.
inline bool text_needs_conversion() {
  const int encoding = GetDatabaseEncoding();
  return encoding != PG_UTF8 && encoding != PG_SQL_ASCII;
}

Bytes to_utf8(Bytes text);

// Binary input and output functions convert text to the client's encoding, whatever that is.
void with_utf8_client(Callback<void()> body);

// Where the text cannot be converted: an error if `required`, or else null.
const char* from_utf8(std::string_view text, bool required);

}  // namespace hellpk::pg

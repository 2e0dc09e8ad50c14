// The encodings of single values that take more than a copy.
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

fingerprint::Bytes to_utf8(fingerprint::Bytes text);

// Binary input and output functions convert text to the client's encoding, whatever that is.
void with_utf8_client(Callback<void()> body);

// Each of these appends one frame.
void encode_text(fingerprint::Bytes text, ByteBuffer& out);
void encode_numeric(fingerprint::Bytes stored, ByteBuffer& out);
void encode_jsonb(Datum value, ByteBuffer& out);
void encode_tsvector(Datum value, ByteBuffer& out);
void encode_label(Oid enum_value, ByteBuffer& out);
void encode_binary_output(FmgrInfo* send, Datum value, ByteBuffer& out);
void encode_text_output(FmgrInfo* output, Datum value, ByteBuffer& out);

inline void encode_c_string(const char* text, ByteBuffer& out) {
  encode_text({reinterpret_cast<const uint8*>(text), strlen(text)}, out);
}

// Until the returned level is closed with AtEOXact_GUC(), names and constants print and parse
// alike in every session.
int pin_text_settings();

}  // namespace hellpk::pg

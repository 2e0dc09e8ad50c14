// Text and binary input and output.
#include "core/key/text.h"

#include "pg/base/compat.h"
#include "pg/key/datum.h"

extern "C" {
#include <lib/stringinfo.h>
}

namespace hellpk::pg {

HELLPK_FUNCTION(hellpk_in) {
  const char* text = PG_GETARG_CSTRING(0);
  if (const auto key = key::parse(text)) return key_datum(*key);
  ereturn(fcinfo->context, Datum{0}, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
          errmsg("invalid input syntax for type %s: \"%s\"", "hellpk", text),
          key::is_ipv4_address(text) ? errdetail("An IPv4 address has 32 bits; a key has 128.") : 0,
          errhint("Write a key as an IPv6 address, as a UUID, or as 32 hexadecimal digits."));
}

HELLPK_FUNCTION(hellpk_out) {
  auto* text = static_cast<char*>(palloc(key::kTextLength + 1));
  key::format(PG_GETARG_KEY(0), text);
  PG_RETURN_CSTRING(text);
}

HELLPK_FUNCTION(hellpk_recv) {
  auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
  const int length = message->len - message->cursor;
  if (length != sizeof(Key)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
            errmsg("invalid binary value for type %s", "hellpk"),
            errdetail("A key has 16 bytes, not %d.", length));
  }
  const Datum key = key_datum(key_of(PointerGetDatum(message->data + message->cursor)));
  message->cursor += length;
  return key;
}

HELLPK_FUNCTION(hellpk_send) {
  auto* bytes = static_cast<bytea*>(palloc(VARHDRSZ + sizeof(Key)));
  SET_VARSIZE(bytes, VARHDRSZ + sizeof(Key));
  memcpy(VARDATA(bytes), &PG_GETARG_KEY(0), sizeof(Key));
  PG_RETURN_BYTEA_P(bytes);
}

}  // namespace hellpk::pg

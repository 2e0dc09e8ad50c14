#include "pg/encoding/scalar_encoding.h"

#include "pg/base/catalog.h"

extern "C" {
#include <catalog/pg_enum.h>
}

namespace hellpk::pg {

namespace {

uint16 native_word(Bytes bytes, size_t index) {
  uint16 word;
  std::memcpy(&word, bytes.data() + 2 * index, sizeof word);
  return word;
}

}  // namespace

// Reads the stored format, which numeric.c describes and pg_upgrade keeps from ever changing.
void encode_numeric(Bytes stored, ByteBuffer& out) {
  enum Sign : uint8 { kPositive, kNegative, kNotANumber, kInfinity, kMinusInfinity };
  const uint16 header = native_word(stored, 0);
  if ((header & 0xC000) == 0xC000) {
    const bool is_infinite = (header & 0x1000) != 0;
    const bool is_negative = (header & 0x2000) != 0;
    const uint8 special = !is_infinite ? kNotANumber : is_negative ? kMinusInfinity : kInfinity;
    return out.put_frame({&special, 1});
  }

  const bool is_short = (header & 0x8000) != 0;
  const bool is_negative = (header & (is_short ? 0x2000 : 0x4000)) != 0;
  const uint16 scale = is_short ? (header & 0x1F80) >> 7 : header & 0x3FFF;
  const uint16 weight = is_short ? (header & 0x3F) - (header & 0x40) : native_word(stored, 1);
  const Bytes digits = stored.subspan(is_short ? 2 : 4);

  out.put_leb128(1 + 5 + digits.size());
  uint8* content = out.extend(5 + digits.size());
  content[0] = is_negative ? kNegative : kPositive;
  boost::endian::store_big_u16(content + 1, scale);
  boost::endian::store_big_u16(content + 3, weight);
  for (size_t i = 0; i < digits.size() / 2; ++i) {
    boost::endian::store_big_u16(content + 5 + 2 * i, native_word(digits, i));
  }
}

void encode_label(Oid enum_value, ByteBuffer& out) {
  HeapTuple tuple = SearchSysCache1(ENUMOID, ObjectIdGetDatum(enum_value));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for enum value %u", enum_value);
  encode_text(as_bytes(NameStr(fields_of<Form_pg_enum>(tuple)->enumlabel)), out);
  ReleaseSysCache(tuple);
}

}  // namespace hellpk::pg

// The encodings of single values that take more than a copy.
#pragma once

#include "pg/base/byte_buffer.h"
#include "pg/encoding/utf8.h"

namespace hellpk::pg {

// A numeric's frame is at most this much longer than its stored content.
inline constexpr size_t kNumericFrameGrowth = kMaxLeb128Size + 3;

// Reads the stored format, which numeric.c describes and pg_upgrade keeps from ever changing.
// Returns the end of what it wrote.
[[gnu::always_inline]] inline uint8* write_numeric_frame(uint8* out, Bytes stored) {
  enum Sign : uint8 { kPositive, kNegative, kNotANumber, kInfinity, kMinusInfinity };
  const auto word_at = [&](size_t offset) {
    uint16 word;
    std::memcpy(&word, stored.data() + offset, sizeof word);
    return word;
  };
  const uint16 header = word_at(0);
  if ((header & 0xC000) == 0xC000) {
    const bool is_infinite = (header & 0x1000) != 0;
    const bool is_negative = (header & 0x2000) != 0;
    out = write_leb128(out, 1 + 1);
    *out = !is_infinite ? kNotANumber : is_negative ? kMinusInfinity : kInfinity;
    return out + 1;
  }

  const bool is_short = (header & 0x8000) != 0;
  const bool is_negative = (header & (is_short ? 0x2000 : 0x4000)) != 0;
  const uint16 scale = is_short ? (header & 0x1F80) >> 7 : header & 0x3FFF;
  const uint16 weight = is_short ? (header & 0x3F) - (header & 0x40) : word_at(2);
  const size_t first_digit = is_short ? 2 : 4;

  out = write_leb128(out, 1 + 5 + stored.size() - first_digit);
  out[0] = is_negative ? kNegative : kPositive;
  boost::endian::store_big_u16(out + 1, scale);
  boost::endian::store_big_u16(out + 3, weight);
  out += 5;
  for (size_t at = first_digit; at + 2 <= stored.size(); at += 2, out += 2) {
    boost::endian::store_big_u16(out, word_at(at));
  }
  return out;
}

// Each of these appends one frame.
inline void encode_text(Bytes text, ByteBuffer& out) { out.put_frame(to_utf8(text)); }
inline void encode_numeric(Bytes stored, ByteBuffer& out) {
  out.set_end(write_numeric_frame(out.reserve(stored.size() + kNumericFrameGrowth), stored));
}
void encode_jsonb(Datum value, ByteBuffer& out);
void encode_tsvector(Datum value, ByteBuffer& out);
void encode_label(Oid enum_value, ByteBuffer& out);

}  // namespace hellpk::pg

// The encodings of single values that take more than a copy.
#pragma once

#include "pg/base/byte_buffer.h"
#include "pg/encoding/utf8.h"

namespace hellpk::pg {

// Each of these appends one frame.
inline void encode_text(Bytes text, ByteBuffer& out) { out.put_frame(to_utf8(text)); }
void encode_numeric(Bytes stored, ByteBuffer& out);
void encode_jsonb(Datum value, ByteBuffer& out);
void encode_tsvector(Datum value, ByteBuffer& out);
void encode_label(Oid enum_value, ByteBuffer& out);

}  // namespace hellpk::pg

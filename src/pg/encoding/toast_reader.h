// Reading an out-of-line value straight into a row's encoding.
#pragma once

#include "pg/base/byte_buffer.h"

namespace hellpk::pg {

// Appends the frame of a variable-length value's content, however it is stored.
void encode_bytes(Datum value, ByteBuffer& out);

}  // namespace hellpk::pg

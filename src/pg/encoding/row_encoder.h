// The portable encoding of a row, as docs/row-encoding.md specifies it. Stored fingerprints depend
// on every byte of it.
#pragma once

#include <span>

#include "pg/encoding/codec.h"
#include "pg/encoding/read_ahead.h"

extern "C" {
#include <nodes/bitmapset.h>
}

namespace hellpk::pg {

struct Field {
  int position;      // among the values given to encode()
  const char* name;  // in UTF-8
  Codec codec;
};

// Lives in the memory context that was current when it was made.
struct RowEncoder {
  explicit RowEncoder(std::span<Field> ordered_fields);

  // Takes the columns in name order: all, or those whose position from 0 is in `chosen`.
  static RowEncoder* for_columns(TupleDesc descriptor, const Bitmapset* chosen = nullptr);

  // Appends the row. Toasted and uncommon values allocate in the current memory context.
  void encode(const Datum* values, const bool* is_null, ByteBuffer& out) const;
  void encode(const NullableDatum* values, ByteBuffer& out) const;

  std::span<Field> fields;

 private:
  template <typename ValueAt>
  void put_fields(ByteBuffer& out, ValueAt value_at) const;

  const Field* pointer_field_ = nullptr;  // one whose value points into its row, if there is any
  mutable ReadAhead read_ahead_;
};

}  // namespace hellpk::pg

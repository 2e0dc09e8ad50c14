// What the row encoding has to know about a type, looked up once so that rows need no catalog.
#pragma once

#include <span>

#include "pg/base/byte_buffer.h"

extern "C" {
#include <access/tupdesc.h>
#include <utils/typcache.h>
}

namespace hellpk::pg {

struct RowEncoder;

enum class Form : uint8 {
  kOneByte,
  kInt16,   // widened to 64 bits
  kInt32,   // likewise
  kBits32,  // as is
  kBits64,
  kFloat32,
  kFloat64,
  kFloat64s,  // a structure of doubles
  kRaw,       // a structure of bytes
  kPath,
  kPolygon,
  kInterval,
  kTimeWithZone,
  kBytes,  // also text that is stored as UTF-8
  kText,
  kCString,
  kNumeric,
  kJsonb,
  kTsvector,
  kLabel,
  kArray,
  kRecord,
  kRange,
  kMultirange,
  kBinaryOutput,
  kTextOutput,  // the name of some object, where the value is its OID
};

struct Codec {
  Form form;
  Oid type;  // below any domains
  int16 length;
  bool by_value;
  char alignment;
  MemoryContext context;
  Codec* element;         // of an array, range or multirange
  TypeCacheEntry* entry;  // of a range, multirange or record
  FmgrInfo* output;

  // A record's fields. They are looked up again when a value of another shape arrives.
  RowEncoder* row;
  TupleDesc descriptor;
  uint64 descriptor_id;
  Datum* values;
  bool* is_null;
};

// Raises an error that names the type if it cannot be encoded. `column` may be null.
Codec make_codec(Oid type, const char* column);

// Makes a record codec fit the given row type.
void fit_to_row_type(Codec& codec, Oid type, int32 typmod);

// Appends the value's frame.
void encode_value(Codec& codec, Datum value, ByteBuffer& out);

// Appends the frames of a record's fields.
void encode_fields(Codec& codec, Datum record, ByteBuffer& out);

}  // namespace hellpk::pg

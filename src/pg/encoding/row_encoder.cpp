#include "pg/encoding/row_encoder.h"

#include <bit>
#include <cmath>

#include "pg/base/allocate.h"
#include "pg/base/text_settings.h"
#include "pg/encoding/scalar_encoding.h"
#include "pg/encoding/toast_reader.h"

extern "C" {
#include <access/htup_details.h>
#include <miscadmin.h>
#include <utils/array.h>
#include <utils/arrayaccess.h>
#include <utils/date.h>
#include <utils/geo_decls.h>
#include <utils/multirangetypes.h>
#include <utils/rangetypes.h>
#include <utils/timestamp.h>
}

namespace hellpk::pg {
namespace {

// A NaN's sign and payload depend on the CPU that made it, and do not survive a dump.
uint32 bits_of(float value) {
  return std::isnan(value) ? 0x7FC0'0000 : std::bit_cast<uint32>(value);
}

uint64 bits_of(double value) {
  return std::isnan(value) ? 0x7FF8'0000'0000'0000 : std::bit_cast<uint64>(value);
}

void put_array(Codec& codec, Datum value, ByteBuffer& out) {
  AnyArrayType* array = DatumGetAnyArrayP(value);
  if (codec.type == ANYARRAYOID &&
      (codec.element == nullptr || codec.element->type != AARR_ELEMTYPE(array))) {
    codec.element = in_context(
        codec.context, [&] { return make<Codec>(make_codec(AARR_ELEMTYPE(array), nullptr)); });
  }
  Codec& element = *codec.element;
  const int count = ArrayGetNItems(AARR_NDIM(array), AARR_DIMS(array));
  // An empty int2vector or oidvector has one dimension or none, depending on its origin.
  const int dimensions = count == 0 ? 0 : AARR_NDIM(array);
  out.put_big_endian<uint8>(dimensions);
  for (int i = 0; i < dimensions; ++i) {
    out.put_big_endian<int32>(AARR_DIMS(array)[i]);
    out.put_big_endian<int32>(AARR_LBOUND(array)[i]);
  }
  array_iter iterator;
  array_iter_setup(&iterator, array);
  for (int i = 0; i < count; ++i) {
    CHECK_FOR_INTERRUPTS();
    bool is_null = false;
    const Datum item = array_iter_next(&iterator, &is_null, i, element.length, element.by_value,
                                       element.alignment);
    is_null ? out.put_null() : encode_value(element, item, out);
  }
}

void put_range(Codec& codec, Datum value, ByteBuffer& out) {
  RangeBound bounds[2];
  bool is_empty = false;
  range_deserialize(codec.entry, DatumGetRangeTypeP(value), &bounds[0], &bounds[1], &is_empty);
  if (is_empty) return;
  for (const RangeBound& bound : bounds) {
    out.put_big_endian<uint8>(bound.inclusive);
    bound.infinite ? out.put_null() : encode_value(*codec.element, bound.val, out);
  }
}

void put_multirange(Codec& codec, Datum value, ByteBuffer& out) {
  const MultirangeType* ranges = DatumGetMultirangeTypeP(value);
  for (uint32 i = 0; i < ranges->rangeCount; ++i) {
    const RangeType* range = multirange_get_range(codec.element->entry, ranges, i);
    encode_value(*codec.element, PointerGetDatum(range), out);
  }
}

void put_points(const Point* points, int32 count, ByteBuffer& out) {
  out.put_big_endian(count);
  for (const Point& point : std::span(points, count)) {
    out.put_big_endian(bits_of(point.x));
    out.put_big_endian(bits_of(point.y));
  }
}

void put_structure(Codec& codec, Datum value, ByteBuffer& out) {
  check_stack_depth();
  switch (codec.form) {
    case Form::kFloat64s:
      for (const double number : std::span(reinterpret_cast<const double*>(DatumGetPointer(value)),
                                           codec.length / sizeof(double))) {
        out.put_big_endian(bits_of(number));
      }
      return;
    case Form::kPath: {
      const PATH* path = DatumGetPathP(value);
      *out.extend(1) = path->closed ? 1 : 0;
      return put_points(path->p, path->npts, out);
    }
    case Form::kPolygon: {
      const POLYGON* polygon = DatumGetPolygonP(value);
      return put_points(polygon->p, polygon->npts, out);
    }
    case Form::kInterval:
      out.put_big_endian(DatumGetIntervalP(value)->time);
      out.put_big_endian(DatumGetIntervalP(value)->day);
      return out.put_big_endian(DatumGetIntervalP(value)->month);
    case Form::kTimeWithZone:
      out.put_big_endian(DatumGetTimeTzADTP(value)->time);
      return out.put_big_endian(DatumGetTimeTzADTP(value)->zone);
    case Form::kArray:
      return put_array(codec, value, out);
    case Form::kRecord:
      return encode_fields(codec, value, out);
    case Form::kRange:
      return put_range(codec, value, out);
    case Form::kMultirange:
      return put_multirange(codec, value, out);
    default:
      elog(ERROR, "type %u is not a structure", codec.type);
  }
}

// The values that put_simple() leaves.
[[gnu::noinline]] void put_other(Codec& codec, Datum value, ByteBuffer& out) {
  switch (codec.form) {
    case Form::kBytes:
      return encode_bytes(value, out);
    case Form::kText:
      return encode_text(content_of(value), out);
    case Form::kCString:
      return encode_text(as_bytes(DatumGetCString(value)), out);
    case Form::kNumeric:
      return encode_numeric(content_of(value), out);
    case Form::kJsonb:
      return encode_jsonb(value, out);
    case Form::kTsvector:
      return encode_tsvector(value, out);
    case Form::kLabel:
      return encode_label(DatumGetObjectId(value), out);
    case Form::kBinaryOutput:
      return with_utf8_client(
          [&] { out.put_frame(content_of(SendFunctionCall(codec.output, value))); });
    case Form::kTextOutput:
      return with_text_settings(
          [&] { encode_text(as_bytes(OutputFunctionCall(codec.output, value)), out); });
    default:
      return out.put_frame_of([&] { put_structure(codec, value, out); });
  }
}

constexpr size_t kMostSimpleBytes = VARATT_SHORT_MAX + kNumericFrameGrowth;

// Copies with moves of kWidth bytes, of which the last may overlap the one before.
template <size_t kWidth>
void copy_in_steps(uint8* to, const uint8* from, size_t size) {
  for (size_t at = 0; at + kWidth < size; at += kWidth) std::memcpy(to + at, from + at, kWidth);
  std::memcpy(to + size - kWidth, from + size - kWidth, kWidth);
}

// At these sizes a call of memcpy costs more than the copy.
[[gnu::always_inline]] inline uint8* write_short_frame(uint8* out, Bytes content) {
  *out++ = static_cast<uint8>(content.size() + 1);
  if (content.size() >= 16) {
    copy_in_steps<16>(out, content.data(), content.size());
  } else if (content.size() >= 4) {
    copy_in_steps<4>(out, content.data(), content.size());
  } else if (!content.empty()) {
    copy_in_steps<1>(out, content.data(), content.size());
  }
  return out + content.size();
}

template <typename Integer>
uint8* write_integer_frame(uint8* out, Integer value) {
  value = boost::endian::native_to_big(value);
  *out = sizeof value + 1;
  std::memcpy(out + 1, &value, sizeof value);
  return out + 1 + sizeof value;
}

bool is_short(Datum value) {
  return VARATT_IS_SHORT(DatumGetPointer(value)) && !VARATT_IS_EXTERNAL(DatumGetPointer(value));
}

Bytes short_content(Datum value) {
  char* stored = DatumGetPointer(value);
  return as_bytes({VARDATA_SHORT(stored), VARSIZE_SHORT(stored) - VARHDRSZ_SHORT});
}

// Writes one of the commonest values, which need no check for room, and returns its end.
// Returns null for any other.
[[gnu::always_inline]] inline uint8* put_simple(const Codec& codec, Datum value, uint8* out) {
  switch (codec.form) {
    case Form::kOneByte:
      return write_integer_frame<uint8>(out, DatumGetChar(value));
    case Form::kInt16:
      return write_integer_frame<int64>(out, DatumGetInt16(value));
    case Form::kInt32:
      return write_integer_frame<int64>(out, DatumGetInt32(value));
    case Form::kBits32:
      return write_integer_frame(out, DatumGetInt32(value));
    case Form::kBits64:
      return write_integer_frame(out, DatumGetInt64(value));
    case Form::kFloat32:
      return write_integer_frame(out, bits_of(DatumGetFloat4(value)));
    case Form::kFloat64:
      return write_integer_frame(out, bits_of(DatumGetFloat8(value)));
    case Form::kRaw:
      return write_short_frame(out, as_bytes({DatumGetPointer(value), size_t(codec.length)}));
    case Form::kBytes:
      return is_short(value) ? write_short_frame(out, short_content(value)) : nullptr;
    case Form::kNumeric:
      return is_short(value) ? write_numeric_frame(out, short_content(value)) : nullptr;
    default:
      return nullptr;
  }
}

bool fits(const Codec& codec, HeapTupleHeader record) {
  if (codec.descriptor == nullptr) return false;
  if (codec.descriptor->tdtypeid != HeapTupleHeaderGetTypeId(record)) return false;
  return codec.entry != nullptr ? codec.entry->tupDesc_identifier == codec.descriptor_id
                                : codec.descriptor->tdtypmod == HeapTupleHeaderGetTypMod(record);
}

}  // namespace

void encode_value(Codec& codec, Datum value, ByteBuffer& out) {
  uint8* end = put_simple(codec, value, out.reserve(kMostSimpleBytes));
  end != nullptr ? out.set_end(end) : put_other(codec, value, out);
}

void encode_fields(Codec& codec, Datum record, ByteBuffer& out) {
  HeapTupleData tuple{};
  tuple.t_data = DatumGetHeapTupleHeader(record);
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  // A field of type record may hold another shape each time, but it has a codec of its own.
  if (unlikely(!fits(codec, tuple.t_data))) {
    fit_to_row_type(codec, HeapTupleHeaderGetTypeId(tuple.t_data),
                    HeapTupleHeaderGetTypMod(tuple.t_data));
  }
  heap_deform_tuple(&tuple, codec.descriptor, codec.values, codec.is_null);
  codec.row->encode(codec.values, codec.is_null, out);
}

RowEncoder::RowEncoder(std::span<Field> ordered_fields) : fields(ordered_fields) {
  const auto pointer = std::ranges::find(fields, false, [](Field& f) { return f.codec.by_value; });
  if (pointer != fields.end()) pointer_field_ = &*pointer;
}

// The loop that every row goes through. It keeps the write position in a register.
template <typename ValueAt>
[[gnu::always_inline]] inline void RowEncoder::put_fields(ByteBuffer& out, ValueAt value_at) const {
  if (pointer_field_ != nullptr) {
    const NullableDatum pointer = value_at(pointer_field_->position);
    if (!pointer.isnull) read_ahead_.pass(pointer.value);
  }
  const size_t room = fields.size() * kMostSimpleBytes;
  uint8* end = out.reserve(room);
  for (Field& field : fields) {
    const NullableDatum value = value_at(field.position);
    if (value.isnull) {
      *end++ = 0;
    } else if (uint8* next = put_simple(field.codec, value.value, end)) {
      end = next;
    } else {
      out.set_end(end);
      put_other(field.codec, value.value, out);
      end = out.reserve(room);
    }
  }
  out.set_end(end);
}

void RowEncoder::encode(const Datum* values, const bool* is_null, ByteBuffer& out) const {
  put_fields(out, [=](int i) { return NullableDatum{values[i], is_null[i]}; });
}

void RowEncoder::encode(const NullableDatum* values, ByteBuffer& out) const {
  put_fields(out, [=](int i) { return values[i]; });
}

}  // namespace hellpk::pg

// Chooses how each type is encoded.
#include "pg/encoding/codec.h"

#include "pg/base/allocate.h"
#include "pg/base/catalog.h"
#include "pg/base/own_objects.h"
#include "pg/encoding/row_encoder.h"
#include "pg/encoding/utf8.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_type.h>
#include <miscadmin.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {
namespace {

std::optional<Form> form_of_built_in(Oid type) {
  switch (type) {
    case BOOLOID:
    case CHAROID:
      return Form::kOneByte;
    case INT2OID:
      return Form::kInt16;
    case INT4OID:
      return Form::kInt32;
    case DATEOID:
    case OIDOID:
      return Form::kBits32;
    case INT8OID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
    case MONEYOID:
    case PG_LSNOID:
      return Form::kBits64;
    case FLOAT4OID:
      return Form::kFloat32;
    case FLOAT8OID:
      return Form::kFloat64;
    case POINTOID:
    case LSEGOID:
    case LINEOID:
    case BOXOID:
    case CIRCLEOID:
      return Form::kFloat64s;
    case PATHOID:
      return Form::kPath;
    case POLYGONOID:
      return Form::kPolygon;
    case UUIDOID:
    case MACADDROID:
    case MACADDR8OID:
      return Form::kRaw;
    case INTERVALOID:
      return Form::kInterval;
    case TIMETZOID:
      return Form::kTimeWithZone;
    case BYTEAOID:
      return Form::kBytes;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case JSONOID:
    case XMLOID:
      return text_needs_conversion() ? Form::kText : Form::kBytes;
    case NAMEOID:
    case CSTRINGOID:
    case UNKNOWNOID:
      return Form::kCString;
    case NUMERICOID:
      return Form::kNumeric;
    case JSONBOID:
      return Form::kJsonb;
    case TSVECTOROID:
      return Form::kTsvector;
    case RECORDOID:
      return Form::kRecord;
    case ANYARRAYOID:
      return Form::kArray;
    case REGCLASSOID:
    case REGCOLLATIONOID:
    case REGCONFIGOID:
    case REGDICTIONARYOID:
    case REGNAMESPACEOID:
    case REGOPEROID:
    case REGOPERATOROID:
    case REGPROCOID:
    case REGPROCEDUREOID:
    case REGROLEOID:
    case REGTYPEOID:
      return Form::kTextOutput;
    default:
      return std::nullopt;
  }
}

Form form_of(Oid type, const FormData_pg_type& entry, const char* column) {
  if (const auto form = form_of_built_in(type)) return *form;
  if (type == own_objects().key_type) return Form::kRaw;  // it is stored as it is sent
  if (IsTrueArrayType(&entry)) return Form::kArray;
  if (entry.typtype == TYPTYPE_ENUM) return Form::kLabel;
  if (entry.typtype == TYPTYPE_COMPOSITE) return Form::kRecord;
  if (entry.typtype == TYPTYPE_RANGE) return Form::kRange;
  if (entry.typtype == TYPTYPE_MULTIRANGE) return Form::kMultirange;
  if (OidIsValid(entry.typsend)) return Form::kBinaryOutput;
  if (type < FirstGenbkiObjectId) return Form::kTextOutput;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot fingerprint type %s, which has no binary output function",
                 format_type_be(type)),
          column != nullptr ? errdetail("Column \"%s\" holds values of that type.", column) : 0,
          errhint("Cast the value to text, or leave the column out."));
}

}  // namespace

Codec make_codec(Oid type, const char* column) {
  check_stack_depth();
  type = getBaseType(type);
  const auto& entry = *fields_of<Form_pg_type>(cached_row(TYPEOID, type));

  Codec codec{};
  codec.form = form_of(type, entry, column);
  codec.type = type;
  codec.length = entry.typlen;
  codec.by_value = entry.typbyval;
  codec.alignment = entry.typalign;
  codec.context = CurrentMemoryContext;
  switch (codec.form) {
    case Form::kArray:
      // Each value of type anyarray names its own element type.
      if (type != ANYARRAYOID) codec.element = make<Codec>(make_codec(entry.typelem, column));
      break;
    case Form::kRecord:
      if (type != RECORDOID) fit_to_row_type(codec, type, -1);
      break;
    case Form::kRange:
      codec.entry = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
      codec.element = make<Codec>(make_codec(get_range_subtype(type), column));
      break;
    case Form::kMultirange:
      codec.element = make<Codec>(make_codec(get_multirange_range(type), column));
      break;
    case Form::kBinaryOutput:
    case Form::kTextOutput:
      codec.output = make<FmgrInfo>();
      fmgr_info(codec.form == Form::kBinaryOutput ? entry.typsend : entry.typoutput, codec.output);
      break;
    default:
      break;
  }
  return codec;
}

void fit_to_row_type(Codec& codec, Oid type, int32 typmod) {
  in_context(codec.context, [&] {
    TupleDesc descriptor = lookup_rowtype_tupdesc_copy(type, typmod);
    codec.descriptor = nullptr;  // in case a field is refused
    codec.entry = type == RECORDOID ? nullptr : lookup_type_cache(type, TYPECACHE_TUPDESC);
    codec.descriptor_id = codec.entry != nullptr ? codec.entry->tupDesc_identifier : 0;
    codec.row = RowEncoder::for_columns(descriptor);
    codec.values = make_array<Datum>(descriptor->natts).data();
    codec.is_null = make_array<bool>(descriptor->natts).data();
    codec.descriptor = descriptor;
  });
}

RowEncoder* RowEncoder::for_columns(TupleDesc descriptor, const Bitmapset* chosen) {
  const auto fields = make_array<Field>(descriptor->natts);
  size_t count = 0;
  for (int position = 0; position < descriptor->natts; ++position) {
    const auto* column = TupleDescAttr(descriptor, position);
    if (column->attisdropped || (chosen != nullptr && !bms_is_member(position, chosen))) continue;
    const char* name = NameStr(column->attname);
    const auto utf8 = as_chars(to_utf8(as_bytes(name)));
    fields[count++] = {position, pnstrdup(utf8.data(), utf8.size()),
                       make_codec(column->atttypid, name)};
  }
  // A subquery's row may repeat a name.
  std::sort(fields.begin(), fields.begin() + count, [](const Field& left, const Field& right) {
    const int order = strcmp(left.name, right.name);
    return order != 0 ? order < 0 : left.position < right.position;
  });
  return make<RowEncoder>(fields.first(count));
}

}  // namespace hellpk::pg

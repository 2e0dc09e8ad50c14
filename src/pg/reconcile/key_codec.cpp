#include "core/reconcile/native/key_format.h"

// The core headers must come first.
#include "pg/base/own_objects.h"
#include "pg/encoding/utf8.h"
#include "pg/reconcile/key_codec.h"
#include "pg/table/primary_key.h"

extern "C" {
#include <catalog/pg_type.h>
#include <lib/stringinfo.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
#include <utils/uuid.h>
}

namespace hellpk::pg::reconcile {
namespace {

bool is_plain_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

Datum to_varlena(std::string_view bytes) { return PointerGetDatum(to_bytea(as_bytes(bytes))); }

}  // namespace

// The letter stands for the type in the signature, so types that share one can be compared.
std::pair<KeyCodec::Form, char> KeyCodec::form_of(Oid type) {
  if (is_plain_integer(type)) return {Form::kInteger, 'i'};
  if (type == DATEOID) return {Form::kInteger, 'd'};
  if (type == TIMEOID) return {Form::kInteger, 'c'};
  if (type == TIMESTAMPOID) return {Form::kInteger, 's'};
  if (type == TIMESTAMPTZOID) return {Form::kInteger, 'z'};
  if (type == MONEYOID) return {Form::kInteger, 'm'};
  if (type == BYTEAOID) return {Form::kBytes, 'b'};
  if (type == NUMERICOID) return {Form::kDecimal, 'n'};
  if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID) return {Form::kText, 't'};
  if (type == UUIDOID || type == own_objects().key_type) return {Form::kFixed, 'u'};
  return {Form::kPrinted, 't'};
}

KeyCodec::KeyCodec(ServerWorkspace& workspace, Oid table, List* names)
    : table_(table),
      columns_(
          in_context(workspace.context(), [&] { return make_array<Column>(list_length(names)); })),
      signature_(workspace.memory()),
      key_(workspace.memory()),
      scratch_(workspace.memory()) {
  for (int i = 0; i < size(); ++i) {
    Column& column = columns_[i];
    column.name = static_cast<char*>(list_nth(names, i));
    int32 modifier = -1;
    Oid collation = InvalidOid;
    get_atttypetypmodcoll(table, get_attnum(table, column.name), &column.type, &modifier,
                          &collation);
    column.type = getBaseType(column.type);
    column.width = get_typlen(column.type);
    column.text = &workspace.make<PortableText>(column.type, workspace.context());
    const auto [form, letter] = form_of(column.type);
    column.form = form;
    signature_.push_back(letter);
    if (form == Form::kDecimal || form == Form::kPrinted || column.type == BPCHAROID ||
        (OidIsValid(collation) && !get_collation_isdeterministic(collation))) {
      is_exact_ = false;
    }
  }
}

void KeyCodec::put(const Column& column, Datum value) {
  switch (column.form) {
    case Form::kInteger:
      return put_key_integer(key_, column.width == 8   ? DatumGetInt64(value)
                                   : column.width == 4 ? DatumGetInt32(value)
                                                       : DatumGetInt16(value));
    case Form::kFixed:
      key_.append(DatumGetPointer(value), UUID_LEN);
      return;
    case Form::kText:
      return put_key_text(key_, as_chars(to_utf8(content_of(value))));
    case Form::kBytes:
      return put_key_bytes(key_, as_chars(content_of(value)));
    case Form::kDecimal:
      return put_key_decimal(key_, column.text->print(value));
    case Form::kPrinted:
      return put_key_text(key_, as_chars(to_utf8(as_bytes(column.text->print(value)))));
  }
}

std::string_view KeyCodec::encode(const Datum* values) {
  key_.clear();
  for (const Column& column : columns_) put(column, *values++);
  if (key_.size() > kMaxKeySize) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("a key of table \"%s\" is too long to reconcile", get_rel_name(table_)),
            errdetail("It takes %zu bytes, and the limit is %zu.", key_.size(), kMaxKeySize));
  }
  return key_;
}

std::string_view KeyCodec::read_utf8(const Column& column, WireReader& reader) {
  if (column.form != Form::kDecimal) return read_key_text(reader);
  read_key_decimal(reader, scratch_);
  return scratch_;
}

bool KeyCodec::read_value(const Column& column, WireReader& reader, Datum& value) {
  if (column.form == Form::kInteger) {
    const int64 number = read_key_integer(reader);
    value = Int64GetDatum(number);
    const int64 excess = number >> (8 * column.width - 1);
    return reader.ok() && (excess == 0 || excess == -1);
  }
  if (column.form == Form::kFixed) {
    value = PointerGetDatum(palloc0(UUID_LEN));
    reader.bytes(UUID_LEN).copy(DatumGetPointer(value), UUID_LEN);
    return reader.ok();
  }
  if (column.form == Form::kBytes) {
    read_key_bytes(reader, scratch_);
    value = to_varlena(scratch_);
    return reader.ok();
  }
  const std::string_view utf8 = read_utf8(column, reader);
  const char* const text = reader.ok() ? from_utf8(utf8, false) : nullptr;
  if (text == nullptr) return false;
  // The peer's enum may have labels that ours lacks.
  if (type_is_enum(column.type) &&
      (strlen(text) >= NAMEDATALEN ||
       !SearchSysCacheExists2(ENUMTYPOIDNAME, column.type, CStringGetDatum(text)))) {
    return false;
  }
  value = column.form == Form::kText
              ? to_varlena(text)
              : parse_key_value(table_, column.type, [&] { return column.text->parse(text); });
  return true;
}

bool KeyCodec::may_decode() const {
  return std::ranges::all_of(
      columns_, [&](const Column& column) { return may_parse_key_value(table_, column.type); });
}

Datum* KeyCodec::decode(std::string_view key) {
  auto* const values = make_array<Datum>(size()).data();
  WireReader reader(key);
  for (int i = 0; i < size(); ++i) {
    if (!read_value(columns_[i], reader, values[i])) return nullptr;
  }
  return reader.rest().empty() ? values : nullptr;
}

// The peer's column may hold values that ours cannot, so this avoids making a value where it can.
const char* KeyCodec::read_text(const Column& column, WireReader& reader) {
  if (is_plain_integer(column.type)) {
    auto* const digits = static_cast<char*>(palloc(MAXINT8LEN + 1));
    pg_lltoa(read_key_integer(reader), digits);
    return reader.ok() ? digits : nullptr;
  }
  if (column.form == Form::kInteger || column.form == Form::kFixed || column.form == Form::kBytes) {
    Datum value = 0;
    return read_value(column, reader, value) ? column.text->print(value) : nullptr;
  }
  const std::string_view utf8 = read_utf8(column, reader);
  return reader.ok() ? from_utf8(utf8, true) : nullptr;
}

Datum* KeyCodec::from_texts(const Datum* texts) {
  auto* const values = make_array<Datum>(size()).data();
  for (int i = 0; i < size(); ++i) {
    const Column& column = columns_[i];
    values[i] = parse_key_value(table_, column.type,
                                [&] { return column.text->parse(TextDatumGetCString(texts[i])); });
  }
  return values;
}

Datum* KeyCodec::to_texts(std::string_view key) {
  auto* const texts = make_array<Datum>(size()).data();
  WireReader reader(key);
  for (int i = 0; i < size(); ++i) {
    const char* const text = read_text(columns_[i], reader);
    if (text == nullptr || (i + 1 == size() && !reader.rest().empty())) {
      ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
              errmsg("the peer listed a malformed key"));
    }
    texts[i] = to_varlena(text);
  }
  return texts;
}

const char* KeyCodec::describe(const Datum* values, const bool* is_null) const {
  return describe_by(
      [&](int i) { return is_null[i] ? "null" : columns_[i].text->print(values[i]); });
}

const char* KeyCodec::describe(std::string_view key) {
  WireReader reader(key);
  return describe_by([&](int i) { return read_text(columns_[i], reader); });
}

const char* KeyCodec::describe_by(Callback<const char*(int)> text_of) const {
  StringInfoData out;
  initStringInfo(&out);
  for (int i = 0; i < size(); ++i) {
    appendStringInfo(&out, "%s%s", i == 0 ? "(" : ", ", quote_identifier(columns_[i].name));
  }
  for (int i = 0; i < size(); ++i) {
    appendStringInfo(&out, "%s%s", i == 0 ? ")=(" : ", ", text_of(i));
  }
  appendStringInfoChar(&out, ')');
  return out.data;
}

}  // namespace hellpk::pg::reconcile

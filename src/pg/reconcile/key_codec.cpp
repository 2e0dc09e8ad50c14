#include "core/reconcile/key_format.h"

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

    const auto choose = [&](Form form, char letter) {
      column.form = form;
      signature_.push_back(letter);
    };
    switch (column.type) {
      case INT2OID:
      case INT4OID:
      case INT8OID:
        choose(Form::kInteger, 'i');
        break;
      case DATEOID:
        choose(Form::kInteger, 'd');
        break;
      case TIMEOID:
        choose(Form::kInteger, 'c');
        break;
      case TIMESTAMPOID:
        choose(Form::kInteger, 's');
        break;
      case TIMESTAMPTZOID:
        choose(Form::kInteger, 'z');
        break;
      case MONEYOID:
        choose(Form::kInteger, 'm');
        break;
      case BYTEAOID:
        choose(Form::kBytes, 'b');
        break;
      case NUMERICOID:
        choose(Form::kDecimal, 'n');
        break;
      case TEXTOID:
      case VARCHAROID:
      case BPCHAROID:
        choose(Form::kText, 't');
        break;
      default:
        if (column.type == UUIDOID || column.type == own_objects().key_type) {
          choose(Form::kFixed, 'u');
        } else {
          choose(Form::kPrinted, 't');
        }
    }
    if (column.form == Form::kDecimal || column.form == Form::kPrinted ||
        column.type == BPCHAROID ||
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

// Makes no value where it need not: the peer's column may hold some that ours cannot.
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
  auto** const texts = make_array<const char*>(size()).data();
  for (int i = 0; i < size(); ++i)
    texts[i] = is_null[i] ? "null" : columns_[i].text->print(values[i]);
  return describe(texts);
}

const char* KeyCodec::describe(std::string_view key) {
  auto** const texts = make_array<const char*>(size()).data();
  WireReader reader(key);
  for (int i = 0; i < size(); ++i) texts[i] = read_text(columns_[i], reader);
  return describe(texts);
}

const char* KeyCodec::describe(const char* const* texts) const {
  StringInfoData out;
  initStringInfo(&out);
  for (int i = 0; i < size(); ++i) {
    appendStringInfo(&out, "%s%s", i == 0 ? "(" : ", ", quote_identifier(columns_[i].name));
  }
  for (int i = 0; i < size(); ++i) appendStringInfo(&out, "%s%s", i == 0 ? ")=(" : ", ", texts[i]);
  appendStringInfoChar(&out, ')');
  return out.data;
}

}  // namespace hellpk::pg::reconcile

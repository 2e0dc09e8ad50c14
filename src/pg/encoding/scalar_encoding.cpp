#include "pg/encoding/scalar_encoding.h"

#include "pg/base/allocate.h"
#include "pg/base/catalog.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_enum.h>
#include <miscadmin.h>
#include <tsearch/ts_type.h>
#include <utils/guc.h>
#include <utils/jsonb.h>
#include <utils/syscache.h>
}

namespace hellpk::pg {

using fingerprint::Bytes;

namespace {

Bytes bytes_at(const char* data, size_t size) {
  return {reinterpret_cast<const uint8*>(data), size};
}

uint16 native_word(Bytes bytes, size_t index) {
  uint16 word;
  std::memcpy(&word, bytes.data() + 2 * index, sizeof word);
  return word;
}

// The server keeps object keys and lexemes sorted by their bytes in its own encoding.
struct Word {
  Bytes utf8;
  uint32 index;
};

bool bytes_precede(const Word& left, const Word& right) {
  return std::lexicographical_compare(left.utf8.begin(), left.utf8.end(), right.utf8.begin(),
                                      right.utf8.end());
}

bool object_key_precedes(const Word& left, const Word& right) {
  if (left.utf8.size() != right.utf8.size()) return left.utf8.size() < right.utf8.size();
  return bytes_precede(left, right);
}

enum class JsonTag : uint8 { kNull, kNo, kYes, kNumber, kString, kArray, kObject };

void put_tag(JsonTag tag, ByteBuffer& out) { *out.extend(1) = static_cast<uint8>(tag); }

void put_json_container(const JsonbContainer* container, ByteBuffer& out);

// Steps through a container's children. An object lists all its keys, then all its values.
struct JsonChildren {
  const JsonbContainer* container;
  uint32 index;
  uint32 offset = getJsonbOffset(container, index);

  Bytes take_bytes() {
    const uint32 count = JsonContainerSize(container) * (JsonContainerIsObject(container) ? 2 : 1);
    const auto* data = reinterpret_cast<const char*>(&container->children[count]);
    const JEntry entry = container->children[index++];
    const uint32 start = JBE_ISSTRING(entry) ? offset : INTALIGN(offset);
    JBE_ADVANCE_OFFSET(offset, entry);
    return bytes_at(data + start, offset - std::min(start, offset));
  }

  void put_next(ByteBuffer& out) {
    const JEntry entry = container->children[index];
    const Bytes bytes = take_bytes();
    if (JBE_ISSTRING(entry)) {
      put_tag(JsonTag::kString, out);
      encode_text(bytes, out);
    } else if (JBE_ISNUMERIC(entry)) {
      put_tag(JsonTag::kNumber, out);
      encode_numeric(content_of(reinterpret_cast<const varlena*>(bytes.data())), out);
    } else if (JBE_ISCONTAINER(entry)) {
      put_json_container(reinterpret_cast<const JsonbContainer*>(bytes.data()), out);
    } else if (JBE_ISNULL(entry)) {
      put_tag(JsonTag::kNull, out);
    } else {
      put_tag(JBE_ISBOOL_TRUE(entry) ? JsonTag::kYes : JsonTag::kNo, out);
    }
  }
};

void put_json_container(const JsonbContainer* container, ByteBuffer& out) {
  check_stack_depth();
  JsonChildren children{container, 0};
  if (JsonContainerIsScalar(container)) return children.put_next(out);

  const uint32 count = JsonContainerSize(container);
  put_tag(JsonContainerIsArray(container) ? JsonTag::kArray : JsonTag::kObject, out);
  out.put_varint(count);
  if (JsonContainerIsArray(container)) {
    for (uint32 i = 0; i < count; ++i) children.put_next(out);
  } else if (!text_needs_conversion()) {
    JsonChildren values{container, count};
    for (uint32 i = 0; i < count; ++i) {
      const Bytes key = children.take_bytes();
      out.put_frame(key.data(), key.size());
      values.put_next(out);
    }
  } else {
    const auto keys = make_array<Word>(count);
    for (uint32 i = 0; i < count; ++i) keys[i] = {to_utf8(children.take_bytes()), i};
    std::sort(keys.begin(), keys.end(), object_key_precedes);
    for (const Word& key : keys) {
      out.put_frame(key.utf8.data(), key.utf8.size());
      JsonChildren{container, count + key.index}.put_next(out);
    }
  }
}

}  // namespace

void with_utf8_client(Callback<void()> body) {
  const int wanted = GetDatabaseEncoding() == PG_SQL_ASCII ? PG_SQL_ASCII : PG_UTF8;
  const int client = pg_get_client_encoding();
  if (client == wanted) return body();

  if (SetClientEncoding(wanted) < 0 &&
      (PrepareClientEncoding(wanted) < 0 || SetClientEncoding(wanted) < 0)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot convert encoding %s to UTF8", GetDatabaseEncodingName()));
  }
  PG_TRY();
  { body(); }
  PG_FINALLY();
  { SetClientEncoding(client); }
  PG_END_TRY();
}

Bytes to_utf8(Bytes text) {
  if (!text_needs_conversion()) return text;
  const auto* source = reinterpret_cast<const char*>(text.data());
  const char* converted = pg_server_to_any(source, static_cast<int>(text.size()), PG_UTF8);
  return converted == source ? text : bytes_at(converted, strlen(converted));
}

void encode_text(Bytes text, ByteBuffer& out) {
  text = to_utf8(text);
  out.put_frame(text.data(), text.size());
}

// Reads the stored format, which numeric.c describes and pg_upgrade keeps from ever changing.
void encode_numeric(Bytes stored, ByteBuffer& out) {
  enum Sign : uint8 { kPositive, kNegative, kNotANumber, kInfinity, kMinusInfinity };
  const uint16 header = native_word(stored, 0);
  if ((header & 0xC000) == 0xC000) {
    const bool is_infinite = (header & 0x1000) != 0;
    const bool is_negative = (header & 0x2000) != 0;
    const uint8 special = !is_infinite ? kNotANumber : is_negative ? kMinusInfinity : kInfinity;
    return out.put_frame(&special, 1);
  }

  const bool is_short = (header & 0x8000) != 0;
  const bool is_negative = (header & (is_short ? 0x2000 : 0x4000)) != 0;
  const uint16 scale = is_short ? (header & 0x1F80) >> 7 : header & 0x3FFF;
  const uint16 weight = is_short ? (header & 0x3F) - (header & 0x40) : native_word(stored, 1);
  const Bytes digits = stored.subspan(is_short ? 2 : 4);

  out.put_varint(1 + 5 + digits.size());
  uint8* content = out.extend(5 + digits.size());
  content[0] = is_negative ? kNegative : kPositive;
  boost::endian::store_big_u16(content + 1, scale);
  boost::endian::store_big_u16(content + 3, weight);
  for (size_t i = 0; i < digits.size() / 2; ++i) {
    boost::endian::store_big_u16(content + 5 + 2 * i, native_word(digits, i));
  }
}

void encode_jsonb(Datum value, ByteBuffer& out) {
  const Jsonb* document = DatumGetJsonbP(value);
  out.put_frame_of([&] { put_json_container(&document->root, out); });
}

void encode_tsvector(Datum value, ByteBuffer& out) {
  TSVector vector = DatumGetTSVector(value);
  WordEntry* entries = ARRPTR(vector);
  const auto lexemes = make_array<Word>(vector->size);
  for (uint32 i = 0; i < lexemes.size(); ++i) {
    lexemes[i] = {to_utf8(bytes_at(STRPTR(vector) + entries[i].pos, entries[i].len)), i};
  }
  if (text_needs_conversion()) std::sort(lexemes.begin(), lexemes.end(), bytes_precede);

  out.put_frame_of([&] {
    for (const Word& lexeme : lexemes) {
      out.put_frame(lexeme.utf8.data(), lexeme.utf8.size());
      const WordEntry* entry = &entries[lexeme.index];
      const int positions = POSDATALEN(vector, entry);
      out.put_varint(positions);
      for (int i = 0; i < positions; ++i) out.put_big_endian(POSDATAPTR(vector, entry)[i]);
    }
  });
}

void encode_label(Oid enum_value, ByteBuffer& out) {
  HeapTuple tuple = SearchSysCache1(ENUMOID, ObjectIdGetDatum(enum_value));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for enum value %u", enum_value);
  encode_c_string(NameStr(fields_of<Form_pg_enum>(tuple)->enumlabel), out);
  ReleaseSysCache(tuple);
}

void encode_binary_output(FmgrInfo* send, Datum value, ByteBuffer& out) {
  Bytes sent;
  with_utf8_client([&] { sent = content_of(SendFunctionCall(send, value)); });
  out.put_frame(sent.data(), sent.size());
}

void encode_text_output(FmgrInfo* output, Datum value, ByteBuffer& out) {
  const int level = pin_text_settings();
  encode_c_string(OutputFunctionCall(output, value), out);
  AtEOXact_GUC(true, level);
}

int pin_text_settings() {
  constexpr const char* kSettings[][2] = {
      {"search_path", "pg_catalog, pg_temp"},
      {"quote_all_identifiers", "off"},
      {"standard_conforming_strings", "on"},
      {"array_nulls", "on"},
      {"datestyle", "ISO, MDY"},
      {"intervalstyle", "postgres"},
      {"extra_float_digits", "1"},
      {"bytea_output", "hex"},
      {"lc_monetary", "C"},
  };
  const int level = NewGUCNestLevel();
  for (const auto& [name, value] : kSettings) {
    set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  }
  return level;
}

}  // namespace hellpk::pg

// The encodings of jsonb and tsvector, whose stored order depends on the database's encoding.
#include "pg/encoding/scalar_encoding.h"

#include "pg/base/allocate.h"

extern "C" {
#include <miscadmin.h>
#include <tsearch/ts_type.h>
#include <utils/jsonb.h>
}

namespace hellpk::pg {
namespace {

// The server keeps object keys and lexemes sorted by their bytes in its own encoding.
struct Word {
  Bytes utf8;
  uint32 index;
};

bool bytes_precede(const Word& left, const Word& right) {
  return as_chars(left.utf8) < as_chars(right.utf8);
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
    return as_bytes({data + start, offset - std::min(start, offset)});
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
  out.put_leb128(count);
  if (JsonContainerIsArray(container)) {
    for (uint32 i = 0; i < count; ++i) children.put_next(out);
  } else if (!text_needs_conversion()) {
    JsonChildren values{container, count};
    for (uint32 i = 0; i < count; ++i) {
      const Bytes key = children.take_bytes();
      out.put_frame(key);
      values.put_next(out);
    }
  } else {
    const auto keys = make_array<Word>(count);
    for (uint32 i = 0; i < count; ++i) keys[i] = {to_utf8(children.take_bytes()), i};
    std::sort(keys.begin(), keys.end(), object_key_precedes);
    for (const Word& key : keys) {
      out.put_frame(key.utf8);
      JsonChildren{container, count + key.index}.put_next(out);
    }
  }
}

}  // namespace

void encode_jsonb(Datum value, ByteBuffer& out) {
  const Jsonb* document = DatumGetJsonbP(value);
  out.put_frame_of([&] { put_json_container(&document->root, out); });
}

void encode_tsvector(Datum value, ByteBuffer& out) {
  TSVector vector = DatumGetTSVector(value);
  WordEntry* entries = ARRPTR(vector);
  const auto lexemes = make_array<Word>(vector->size);
  for (uint32 i = 0; i < lexemes.size(); ++i) {
    lexemes[i] = {to_utf8(as_bytes({STRPTR(vector) + entries[i].pos, entries[i].len})), i};
  }
  if (text_needs_conversion()) std::sort(lexemes.begin(), lexemes.end(), bytes_precede);

  out.put_frame_of([&] {
    for (const Word& lexeme : lexemes) {
      out.put_frame(lexeme.utf8);
      const WordEntry* entry = &entries[lexeme.index];
      const int positions = POSDATALEN(vector, entry);
      out.put_leb128(positions);
      for (int i = 0; i < positions; ++i) out.put_big_endian(POSDATAPTR(vector, entry)[i]);
    }
  });
}

}  // namespace hellpk::pg

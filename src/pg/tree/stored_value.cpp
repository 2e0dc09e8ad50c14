#include "pg/tree/stored_value.h"

#include "pg/base/allocate.h"

namespace hellpk::pg::tree {

void report_damage(const char* what) {
  ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("fingerprint tree is damaged"),
          errdetail_internal("%s", what),
          errhint("Call fingerprint_tree_refresh() with rebuild => true."));
}

Bytes copy_of(Bytes bytes) {
  auto* copy = static_cast<uint8*>(palloc(bytes.size()));
  std::copy(bytes.begin(), bytes.end(), copy);
  return {copy, bytes.size()};
}

void ValueLayout::put(Datum value, ByteBuffer& out) const {
  if (by_value) {
    uint8 word[sizeof(uint64)];
    boost::endian::store_big_u64(word, value);
    out.put(word + sizeof word - length, length);
  } else if (length > 0) {
    out.put(DatumGetPointer(value), length);
  } else {
    put_sized(content_of(value), out);
  }
}

Datum ValueLayout::take(ByteReader& in) const {
  if (length < 0) return PointerGetDatum(to_bytea(in.take_sized()));
  const Bytes bytes = in.take(length);
  if (!by_value) return PointerGetDatum(copy_of(bytes).data());
  // Sign-extended, as the server fetches it from a tuple.
  uint64 word = (bytes[0] & 0x80) != 0 ? ~uint64{0} : 0;
  for (const uint8 byte : bytes) word = word << 8 | byte;
  return word;
}

}  // namespace hellpk::pg::tree

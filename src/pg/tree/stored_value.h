// Reading and writing the bytes that a tree stores. Unlike the row encoding they can be decoded,
// and mean something in one database only.
#pragma once

#include "core/fingerprint/fingerprint.h"
#include "pg/base/byte_buffer.h"

namespace hellpk::pg::tree {

using fingerprint::Fingerprint;

[[noreturn]] void report_damage(const char* what);

inline bool same_bytes(Bytes left, Bytes right) { return as_chars(left) == as_chars(right); }

// A copy in the current memory context.
Bytes copy_of(Bytes bytes);

inline void put_sized(Bytes bytes, ByteBuffer& out) {
  out.put_leb128(bytes.size());
  if (!bytes.empty()) out.put(bytes);
}

// Raises an error rather than read past the end.
struct ByteReader {
  Bytes rest;

  Bytes take(size_t size) {
    if (size > rest.size()) report_damage("A stored value is cut short.");
    const Bytes taken = rest.first(size);
    rest = rest.subspan(size);
    return taken;
  }

  uint64 take_leb128() {
    const auto value = hellpk::take_leb128(rest);
    if (!value) report_damage("A stored number is cut short.");
    return *value;
  }

  uint64 take_word() { return boost::endian::load_big_u64(take(sizeof(uint64)).data()); }
  Bytes take_sized() { return take(take_leb128()); }
};

// How the server holds the values of some type.
struct ValueLayout {
  int16 length;
  bool by_value;

  void put(Datum value, ByteBuffer& out) const;

  // Allocates in the current memory context.
  Datum take(ByteReader& in) const;
};

}  // namespace hellpk::pg::tree

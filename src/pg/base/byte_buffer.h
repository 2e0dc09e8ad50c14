// A growing byte string in a memory context, with the framing of the row encoding.
#pragma once

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstring>

#include "core/bytes/varint.h"
#include "pg/base/server.h"

namespace hellpk::pg {

// Unlike StringInfo it is inlined, and may pass 1 GB, as a row of large values does.
class ByteBuffer {
 public:
  // Stays in the memory context that is current now.
  explicit ByteBuffer(size_t capacity = 256)
      : begin_(static_cast<uint8*>(palloc(capacity))), end_(begin_), limit_(begin_ + capacity) {}

  Bytes bytes() const { return {begin_, end_}; }
  size_t size() const { return end_ - begin_; }
  void clear() { end_ = begin_; }
  void release() { pfree(begin_); }

  void put(const void* data, size_t length) { std::memcpy(extend(length), data, length); }
  void put(Bytes data) { put(data.data(), data.size()); }

  template <typename Integer>
  void put_big_endian(Integer value) {
    value = boost::endian::native_to_big(value);
    put(&value, sizeof value);
  }

  void put_leb128(uint64 value) {
    reserve(kMaxLeb128Size);
    end_ = write_leb128(end_, value);
  }

  // A frame is one more than the content's length, then the content. Zero stands for NULL.
  void put_null() { put_leb128(0); }

  void put_frame(Bytes data) {
    const size_t length = data.size();
    reserve(kMaxLeb128Size + length);
    uint8* content = write_leb128(end_, length + 1);
    end_ = content + length;
    std::memcpy(content, data.data(), length);
  }

  // For content whose length is not known beforehand: whatever `write` puts.
  template <typename Write>
  void put_frame_of(const Write& write) {
    extend(1);
    const size_t start = size();
    write();
    const size_t length = size() - start;
    if (const size_t shift = leb128_size(length + 1) - 1; shift > 0) {
      extend(shift);
      std::memmove(begin_ + start + shift, begin_ + start, length);
    }
    write_leb128(begin_ + start - 1, length + 1);
  }

  // Appends `length` bytes for the caller to fill.
  uint8* extend(size_t length) {
    reserve(length);
    end_ += length;
    return end_ - length;
  }

  // Makes room for `length` more bytes and returns where they go. Follow it with set_end().
  uint8* reserve(size_t length) {
    if (unlikely(length > static_cast<size_t>(limit_ - end_))) grow(length);
    return end_;
  }

  void set_end(uint8* end) { end_ = end; }

 private:
  [[gnu::noinline]] void grow(size_t length) {
    const size_t used = size();
    const size_t capacity = used + std::max(used, length) + 64;
    begin_ = static_cast<uint8*>(repalloc_huge(begin_, capacity));
    end_ = begin_ + used;
    limit_ = begin_ + capacity;
  }

  uint8* begin_;
  uint8* end_;
  uint8* limit_;
};

inline Bytes content_of(const varlena* detoasted) {
  auto* value = const_cast<varlena*>(detoasted);
  return {reinterpret_cast<const uint8*>(VARDATA_ANY(value)), VARSIZE_ANY_EXHDR(value)};
}

// The content of a variable-length value. Allocates only if it is compressed or out of line.
inline Bytes content_of(Datum datum) {
  auto* value = reinterpret_cast<varlena*>(DatumGetPointer(datum));
  if (unlikely(VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value))) {
    value = pg_detoast_datum_packed(value);
  }
  return content_of(value);
}

inline bytea* to_bytea(Bytes bytes) {
  auto* result = static_cast<bytea*>(palloc(VARHDRSZ + bytes.size()));
  SET_VARSIZE(result, VARHDRSZ + bytes.size());
  std::memcpy(VARDATA(result), bytes.data(), bytes.size());
  return result;
}

}  // namespace hellpk::pg

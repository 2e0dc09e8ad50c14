#include "core/reconcile/native/key_format.h"

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>

namespace hellpk::reconcile {
namespace {

constexpr int kZeroTag = 0x80;
// More digits than a number can have.
constexpr int64_t kInfiniteDigits = 1 << 20;

void invert(char* first, const char* end) {
  for (; first != end; ++first) *first = static_cast<char>(~*first);
}

std::string_view read_until(WireReader& reader, char terminator) {
  const std::string_view text = reader.bytes(reader.rest().find(terminator));
  reader.byte();
  return text;
}

}  // namespace

// A tag for the sign and the size, then the bytes that differ from the sign's.
void put_key_integer(Buffer& key, int64_t value) {
  const int size = (std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value)) + 7) / 8;
  unsigned char bytes[9];
  boost::endian::store_big_s64(bytes + 1, value);
  bytes[8 - size] = value < 0 ? kZeroTag - 1 - size : kZeroTag + size;
  key.append(reinterpret_cast<char*>(bytes + 8 - size), size + 1);
}

int64_t read_key_integer(WireReader& reader) {
  const int tag = reader.byte();
  const bool negative = tag < kZeroTag;
  const int size = negative ? kZeroTag - 1 - tag : tag - kZeroTag;
  if (size > 8) reader.fail(Fault::kMalformed);
  uint64_t value = negative ? UINT64_MAX : 0;
  for (const char byte : reader.bytes(size)) value = value << 8 | static_cast<uint8_t>(byte);
  return static_cast<int64_t>(value);
}

void put_key_text(Buffer& key, std::string_view text) { key.append(text).push_back('\0'); }

std::string_view read_key_text(WireReader& reader) { return read_until(reader, '\0'); }

// A zero byte is followed by 1, and two zero bytes are the end.
void put_key_bytes(Buffer& key, std::string_view bytes) {
  for (size_t zero = 0; (zero = bytes.find('\0')) != std::string_view::npos;) {
    key.append(bytes.substr(0, zero + 1)).push_back('\1');
    bytes.remove_prefix(zero + 1);
  }
  key.append(bytes).append(2, '\0');
}

void read_key_bytes(WireReader& reader, Buffer& bytes) {
  bytes = read_key_text(reader);
  for (uint8_t escape = 0; (escape = reader.byte()) != 0;) {
    if (escape != 1) reader.fail(Fault::kMalformed);
    bytes.append(1, '\0').append(read_key_text(reader));
  }
}

// The signed count of digits before the point, then the text, inverted for a negative number.
void put_key_decimal(Buffer& key, std::string_view text) {
  const bool negative = text.starts_with('-');
  const int64_t digits = text.ends_with('N') || text.ends_with('y')
                             ? kInfiniteDigits
                             : std::min(text.find('.'), text.size()) - (negative ? 1 : 0);
  put_key_integer(key, negative ? -digits : digits);
  const size_t start = key.size();
  put_key_text(key, text);
  if (negative) invert(key.data() + start, key.data() + key.size());
}

void read_key_decimal(WireReader& reader, Buffer& text) {
  const bool negative = read_key_integer(reader) < 0;
  text = read_until(reader, negative ? '\xff' : '\0');
  if (negative) invert(text.data(), text.data() + text.size());
  if (text.find('\0') != Buffer::npos) reader.fail(Fault::kMalformed);
}

}  // namespace hellpk::reconcile

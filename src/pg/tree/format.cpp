#include "pg/tree/format.h"

#include "pg/base/allocate.h"

namespace hellpk::pg::tree {
namespace {

constexpr uint64 kFormatVersion = 1;

}  // namespace

// Fewer than 2^63 hashes of 128 bits never reach the sum's last word.
void put_summary(const Summary& summary, bool with_key, ByteBuffer& out) {
  if (with_key) put_sized(summary.key, out);
  const auto& words = summary.fingerprint.sum.words;
  Assert(words[3] == 0);
  out.put_leb128(summary.fingerprint.count);
  out.put_leb128(words[2]);
  out.put_big_endian(words[1]);
  out.put_big_endian(words[0]);
  out.put_leb128(summary.node);
  put_sized(summary.states, out);
}

Summary take_summary(ByteReader& in, bool with_key) {
  Summary summary;
  if (with_key) summary.key = in.take_sized();
  auto& words = summary.fingerprint.sum.words;
  summary.fingerprint.count = in.take_leb128();
  words[2] = in.take_leb128();
  words[1] = in.take_word();
  words[0] = in.take_word();
  summary.node = in.take_leb128();
  summary.states = in.take_sized();
  return summary;
}

Header* read_header(Store& store) {
  Header* header = nullptr;
  store.read(kHeaderSlot, [&](const StoredRow& row) {
    ByteReader in{copy_of(row.bytes)};
    if (in.take_leb128() != kFormatVersion) return false;
    header = make<Header>();
    header->address = row.address;
    header->is_own = row.is_own;
    header->table_stamp = in.take_word();
    header->aggregates_stamp = in.take_word();
    header->refreshed_at = in.take_word();
    header->next_node = in.take_leb128();
    header->stored_bytes = in.take_leb128();
    header->height = in.take_leb128();
    header->root = take_summary(in, false);
    if (!in.rest.empty()) header->failure = pnstrdup(as_chars(in.rest).data(), in.rest.size());
    // An old snapshot can see its transaction's own header and the one before: prefer the own.
    return !row.is_own;
  });
  return header;
}

void write_header(Store& store, const Header& header) {
  ByteBuffer out;
  out.put_leb128(kFormatVersion);
  out.put_big_endian(header.table_stamp);
  out.put_big_endian(header.aggregates_stamp);
  out.put_big_endian(header.refreshed_at);
  out.put_leb128(header.next_node);
  out.put_leb128(header.stored_bytes);
  out.put_leb128(header.height);
  put_summary(header.root, false, out);
  if (header.failure != nullptr) out.put(header.failure, strlen(header.failure));
  store.insert(kHeaderSlot, out.bytes());
}

}  // namespace hellpk::pg::tree

#include "pg/tree/format.h"

#include "pg/base/allocate.h"
#include "pg/base/catalog.h"

extern "C" {
#include <access/xact.h>
#include <catalog/pg_class.h>
#include <miscadmin.h>
}

namespace hellpk::pg::tree {
namespace {

constexpr uint64 kFormatVersion = 2;

// VACUUM FULL gives a file another number, and its records other addresses.
void put_identity(const Store& store, ByteBuffer& out) {
  out.put_leb128(kFormatVersion);
  for (const Oid file : store.files()) {
    out.put_big_endian(fields_of<Form_pg_class>(cached_row(RELOID, file))->relfilenode);
  }
}

void put_places(const Places& places, ByteBuffer& out) {
  out.put_big_endian(places.token);
  out.put_big_endian(places.log_left_by.value);
  out.put_big_endian(places.nodes_left_by.value);
  out.put_leb128(places.sequence);
  out.put_leb128(places.log);
  for (const Pending& pending : places.pending) {
    out.put_leb128(pending.is_in_use);
    out.put_leb128(pending.seal);
    put_sized(pending.stragglers, out);
  }
}

Places take_places(ByteReader& in) {
  Places places;
  places.token = in.take_word();
  places.log_left_by.value = in.take_word();
  places.nodes_left_by.value = in.take_word();
  places.sequence = in.take_leb128();
  places.log = in.take_leb128() != 0;
  for (Pending& pending : places.pending) {
    pending = {in.take_leb128() != 0, in.take_leb128(), in.take_sized()};
  }
  return places;
}

Header* take_header(ByteReader in) {
  auto* header = make<Header>();
  header->aggregates_stamp = in.take_word();
  header->table_stamp = in.take_word();
  header->hashing = in.take_word();
  header->refreshed_at = in.take_word();
  const uint64 moment = in.take_word();
  header->moment = {static_cast<TransactionId>(moment >> 32), static_cast<uint32>(moment)};
  header->places = take_places(in);
  header->stage = static_cast<Stage>(in.take_leb128());
  header->key_types = in.take_sized();
  header->partitions = in.take_leb128();
  header->overlap = in.take_leb128();
  header->node_bytes = in.take_leb128();
  header->height = in.take_leb128();
  header->root = take_summary(in, false);
  if (!in.rest.empty()) header->failure = pnstrdup(as_chars(in.rest).data(), in.rest.size());
  return header;
}

// Each refresh starts a page and writes its header last. All its records link to the header before,
// so one step passes over a refresh that is unfinished, aborted or too new.
std::optional<Record> latest_header_in(const File& file, Snapshot snapshot) {
  for (BlockNumber end = file.blocks(); end > 0;) {
    CHECK_FOR_INTERRUPTS();
    const std::optional<Record> last = file.last_on_page(--end, snapshot);
    if (!last) continue;
    if (last->kind == Kind::kHeader && last->is_visible) return last;
    if (last->link >= end) break;
    end = last->link + 1;
  }
  return std::nullopt;
}

}  // namespace

// Fewer than 2^63 hashes of 128 bits never reach the sum's last word.
void put_summary(const Summary& summary, bool with_key, ByteBuffer& out) {
  if (with_key) put_sized(summary.key, out);
  const auto& words = summary.fingerprint.sum.words;
  if (summary.fingerprint.count < 0 || words[3] != 0) {
    report_damage("Its log removes rows that it does not hold.");
  }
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

Header* read_header(const Store& store, Snapshot snapshot) {
  const File nodes[] = {open_file(store.nodes[0], AccessShareLock),
                        open_file(store.nodes[1], AccessShareLock)};
  ByteBuffer identity;
  put_identity(store, identity);
  Header* latest = nullptr;
  for (int i = 0; i < 2; ++i) {
    const std::optional<Record> record = latest_header_in(nodes[i], snapshot);
    if (!record || !as_chars(record->bytes).starts_with(as_chars(identity.bytes()))) continue;
    Header* header = take_header({record->bytes.subspan(identity.size())});
    header->places.nodes = i;
    header->block = block_of(record->address);
    header->is_own = TransactionIdIsCurrentTransactionId(record->writer);
    if (latest == nullptr || header->places.sequence > latest->places.sequence) latest = header;
  }
  for (const File& file : nodes) close_file(file, AccessShareLock);
  return latest;
}

void put_header(const Store& store, const Header& header, ByteBuffer& out) {
  put_identity(store, out);
  out.put_big_endian(header.aggregates_stamp);
  out.put_big_endian(header.table_stamp);
  out.put_big_endian(header.hashing);
  out.put_big_endian(header.refreshed_at);
  out.put_big_endian(uint64{header.moment.xmax} << 32 | header.moment.running);
  put_places(header.places, out);
  out.put_leb128(static_cast<uint8>(header.stage));
  put_sized(header.key_types, out);
  out.put_leb128(header.partitions);
  out.put_leb128(header.overlap);
  out.put_leb128(header.node_bytes);
  out.put_leb128(header.height);
  put_summary(header.root, false, out);
  if (header.failure != nullptr) out.put(header.failure, strlen(header.failure));
}

}  // namespace hellpk::pg::tree

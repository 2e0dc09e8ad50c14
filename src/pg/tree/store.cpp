#include "pg/tree/store.h"

#include "pg/base/catalog.h"
#include "pg/base/compat.h"

extern "C" {
#include <access/heapam.h>
#include <access/relation.h>
#include <access/reloptions.h>
#include <access/xact.h>
#include <access/xlog.h>
#include <catalog/dependency.h>
#include <catalog/heap.h>
#include <catalog/indexing.h>
#include <catalog/pg_am.h>
#include <catalog/pg_authid.h>
#include <catalog/pg_trigger.h>
#include <catalog/pg_type.h>
#include <catalog/storage.h>
#include <miscadmin.h>
#include <storage/lmgr.h>
#include <storage/smgr.h>
#include <utils/fmgrprotos.h>
#include <utils/lsyscache.h>
#include <utils/resowner.h>
}

namespace hellpk::pg::tree {
namespace {

// A row is a kind, a link and the address of the next part, then at most this much.
constexpr size_t kPartSize = MaxHeapTupleSize - 64;

Address address_of(BlockNumber block, OffsetNumber line) { return Address{block} << 16 | line; }

struct Part {
  Record record;
  Address next;
};

// The buffer is locked, and the result points into it.
std::optional<Part> part_at(Relation file, Buffer buffer, OffsetNumber line, Snapshot snapshot) {
  Page page = BufferGetPage(buffer);
  if (line < FirstOffsetNumber || line > PageGetMaxOffsetNumber(page)) return std::nullopt;
  ItemId item = PageGetItemId(page, line);
  if (!ItemIdIsNormal(item)) return std::nullopt;
  HeapTupleData row{ItemIdGetLength(item),
                    {},
                    RelationGetRelid(file),
                    reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item))};
  ItemPointerSet(&row.t_self, BufferGetBlockNumber(buffer), line);

  Part part{};
  Record& record = part.record;
  record.address = address_of(BufferGetBlockNumber(buffer), line);
  record.is_visible = HeapTupleSatisfiesVisibility(&row, snapshot, buffer);
  record.is_aborted = HeapTupleHeaderXminInvalid(row.t_data);
  record.writer = HeapTupleHeaderGetXmin(row.t_data);
  ByteReader in{content_of(reinterpret_cast<varlena*>(GETSTRUCT(&row)))};
  record.kind = static_cast<Kind>(in.take(1)[0]);
  record.link = static_cast<BlockNumber>(in.take_leb128()) - 1;
  part.next = in.take_leb128();
  record.bytes = in.rest;
  return part;
}

Buffer lock_page(Relation file, BlockNumber block) {
  const Buffer buffer = ReadBuffer(file, block);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  return buffer;
}

std::optional<Part> copy_part(Relation file, Address address, Snapshot snapshot) {
  const Buffer buffer = lock_page(file, block_of(address));
  std::optional<Part> part = part_at(file, buffer, static_cast<OffsetNumber>(address), snapshot);
  if (part) part->record.bytes = copy_of(part->record.bytes);
  UnlockReleaseBuffer(buffer);
  return part;
}

// VACUUM FULL moves rows, and only a header can tell that it has. So a lost part is no error here.
std::optional<Record> join_parts(Relation file, std::optional<Part> part) {
  if (!part) return std::nullopt;
  Record record = part->record;
  if (part->next == 0 || !record.is_visible) return record;
  ByteBuffer whole;
  whole.put(record.bytes);
  while (part->next != 0) {
    if (part->next >= part->record.address) return std::nullopt;
    part = copy_part(file, part->next, SnapshotAny);
    if (!part || part->record.kind != Kind::kPart) return std::nullopt;
    whole.put(part->record.bytes);
    pfree(const_cast<uint8*>(part->record.bytes.data()));
  }
  record.bytes = whole.bytes();
  return record;
}

NameData name_of_file(Oid trigger, const char* role) {
  NameData name{};
  snprintf(name.data, sizeof name.data, "hellpk_tree_%u_%s", trigger, role);
  return name;
}

Oid find_file(Oid trigger, const char* role) {
  return get_relname_relid(name_of_file(trigger, role).data, PG_TOAST_NAMESPACE);
}

// The executor scans no relation that is not populated, even for pg_read_all_data.
void close_to_queries(Oid file) {
  Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
  HeapTuple row = cached_row(RELOID, file);
  fields_of<Form_pg_class>(row)->relispopulated = false;
  CatalogTupleUpdate(catalog, &row->t_self, row);
  table_close(catalog, RowExclusiveLock);
}

// A TOAST table, the one kind of heap that no dump, publication, decoding plugin or schema tool
// takes up. Autovacuum still freezes it when it must.
Oid create_file(Oid trigger, const char* role) {
  TupleDesc columns = CreateTemplateTupleDesc(1);
  TupleDescInitEntry(columns, 1, "bytes", BYTEAOID, -1, 0);
  TupleDescAttr(columns, 0)->attstorage = TYPSTORAGE_PLAIN;
  List* options = lappend(NIL, makeDefElem(pstrdup("autovacuum_enabled"),
                                           reinterpret_cast<Node*>(makeBoolean(false)), -1));
  const Oid file = heap_create_with_catalog(
      name_of_file(trigger, role).data, PG_TOAST_NAMESPACE, InvalidOid, InvalidOid, InvalidOid,
      InvalidOid, BOOTSTRAP_SUPERUSERID, HEAP_TABLE_AM_OID, columns, NIL, RELKIND_TOASTVALUE,
      RELPERSISTENCE_PERMANENT, false, false, ONCOMMIT_NOOP,
      transformRelOptions(0, options, nullptr, nullptr, false, false), false, true, true,
      InvalidOid, nullptr);
  const ObjectAddress self{RelationRelationId, file, 0};
  const ObjectAddress owner{TriggerRelationId, trigger, 0};
  recordDependencyOn(&self, &owner, DEPENDENCY_AUTO);
  CommandCounterIncrement();
  close_to_queries(file);
  CommandCounterIncrement();
  return file;
}

}  // namespace

Oid File::oid() const { return RelationGetRelid(relation); }

BlockNumber File::blocks() const { return RelationGetNumberOfBlocks(relation); }

// With no target and no free space map, the heap tries its last page and then a new one.
void File::go_to_end() { RelationSetTargetBlock(relation, InvalidBlockNumber); }

void File::start_page() {
  extend_by_one_page(relation);
  go_to_end();
}

// From the last part to the first, so that each knows the address of the next.
Address File::append(Kind kind, Bytes bytes, CommandId command, BlockNumber link) {
  ByteBuffer content(std::min(bytes.size(), kPartSize) + 64);
  Address next = 0;
  for (size_t start = bytes.size() / kPartSize * kPartSize;; start -= kPartSize) {
    content.clear();
    uint8* length = content.extend(VARHDRSZ);
    *content.extend(1) = static_cast<uint8>(start == 0 ? kind : Kind::kPart);
    content.put_leb128(static_cast<BlockNumber>(link + 1));
    content.put_leb128(next);
    if (start < bytes.size())
      content.put(bytes.subspan(start, std::min(bytes.size() - start, kPartSize)));
    SET_VARSIZE(length, content.size());

    Datum value = PointerGetDatum(length);
    bool is_null = false;
    HeapTuple row = heap_form_tuple(RelationGetDescr(relation), &value, &is_null);
    heap_insert(relation, row, command, HEAP_INSERT_SKIP_FSM | HEAP_INSERT_NO_LOGICAL, nullptr);
    next = address_of(ItemPointerGetBlockNumber(&row->t_self),
                      ItemPointerGetOffsetNumber(&row->t_self));
    heap_freetuple(row);
    if (start == 0) break;
  }
  content.release();
  return next;
}

std::optional<Record> File::fetch(Address address, Snapshot snapshot) const {
  return join_parts(relation, copy_part(relation, address, snapshot));
}

std::optional<Record> File::last_on_page(BlockNumber block, Snapshot snapshot) const {
  const Buffer buffer = lock_page(relation, block);
  std::optional<Part> part;
  for (OffsetNumber line = PageGetMaxOffsetNumber(BufferGetPage(buffer)); line > 0 && !part;
       --line) {
    part = part_at(relation, buffer, line, snapshot);
  }
  if (part) part->record.bytes = copy_of(part->record.bytes);
  UnlockReleaseBuffer(buffer);
  return join_parts(relation, part);
}

// No row moves while its page is pinned, so the visits need no lock on it.
void File::read_page(BlockNumber block, Snapshot snapshot,
                     Callback<void(const Record&)> visit) const {
  Part parts[MaxHeapTuplesPerPage];
  size_t count = 0;
  const Buffer buffer = lock_page(relation, block);
  const OffsetNumber lines = PageGetMaxOffsetNumber(BufferGetPage(buffer));
  for (OffsetNumber line = FirstOffsetNumber; line <= lines && count < std::size(parts); ++line) {
    const std::optional<Part> part = part_at(relation, buffer, line, snapshot);
    if (part && part->record.kind != Kind::kPart) parts[count++] = *part;
  }
  LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
  for (const Part& part : std::span(parts, count)) {
    const std::optional<Record> record = part.next == 0 ? part.record : join_parts(relation, part);
    if (!record) report_damage("A part of its log is missing.");
    visit(*record);
  }
  ReleaseBuffer(buffer);
}

std::optional<Store> Store::find(Oid trigger) {
  const Oid first = find_file(trigger, "log0");
  if (!OidIsValid(first)) return std::nullopt;
  return Store{{first, find_file(trigger, "log1")},
               {find_file(trigger, "nodes0"), find_file(trigger, "nodes1")}};
}

Store Store::create(Oid trigger) {
  return {{create_file(trigger, "log0"), create_file(trigger, "log1")},
          {create_file(trigger, "nodes0"), create_file(trigger, "nodes1")}};
}

void Store::lock() const {
  for (const Oid file : files()) LockRelationOid(file, AccessShareLock);
}

void Store::unlock() const {
  for (const Oid file : files()) UnlockRelationOid(file, AccessShareLock);
}

int64 Store::size_in_bytes() const {
  int64 bytes = 0;
  for (const Oid oid : files()) {
    bytes += DatumGetInt64(DirectFunctionCall1(pg_table_size, ObjectIdGetDatum(oid)));
  }
  return bytes;
}

File open_file(Oid file, LOCKMODE lock) { return {relation_open(file, lock)}; }

void close_file(File file, LOCKMODE lock) { relation_close(file.relation, lock); }

BlockNumber blocks_in(Oid oid) {
  const File file = open_file(oid, AccessShareLock);
  const BlockNumber blocks = file.blocks();
  close_file(file, AccessShareLock);
  return blocks;
}

// A standby holds the lock until its transaction ends, so it gets a subtransaction to itself.
void try_to_empty(Oid oid) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  BeginInternalSubTransaction(nullptr);
  PG_TRY();
  {
    if (ConditionalLockRelationOid(oid, AccessExclusiveLock)) {
      const File file = open_file(oid, NoLock);
      RelationTruncate(file.relation, 0);
      close_file(file, NoLock);
    }
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(memory);
    ErrorData* error = CopyErrorData();
    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
    CurrentResourceOwner = owner;
    ReThrowError(error);
  }
  PG_END_TRY();
  RollbackAndReleaseCurrentSubTransaction();
  XLogSetAsyncXactLSN(XactLastRecEnd);  // or the standby would not hear of that until our commit
  MemoryContextSwitchTo(memory);
  CurrentResourceOwner = owner;
}

}  // namespace hellpk::pg::tree

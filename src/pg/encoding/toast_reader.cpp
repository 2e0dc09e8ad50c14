// The server's own fetch waits for memory at each chunk, and makes a copy that we would copy again.
// This one finds the same chunks through the same index and snapshot.
#include "pg/encoding/toast_reader.h"

#include "pg/base/compat.h"
#include "pg/encoding/read_ahead.h"

extern "C" {
#include <access/detoast.h>
#include <access/heaptoast.h>
#include <access/table.h>
#include <access/toast_internals.h>
#include <utils/fmgroids.h>
}

namespace hellpk::pg {
namespace {

enum ChunkColumn : AttrNumber { kValueId = 1, kSequence, kData };

// One value's chunks usually follow those of the last, whichever column it was in.
ReadAhead read_ahead;

// Returns false unless the chunks are exactly those of a value of this size.
bool copy_chunks(SysScanDesc scan, TupleDesc columns, std::span<uint8> content) {
  int32 sequence = 0;
  while (HeapTuple chunk = systable_getnext_ordered(scan, ForwardScanDirection)) {
    read_ahead.pass(reinterpret_cast<uintptr_t>(chunk->t_data));
    if (HeapTupleHasNulls(chunk)) return false;
    bool is_null = false;
    if (DatumGetInt32(heap_getattr(chunk, kSequence, columns, &is_null)) != sequence++)
      return false;
    auto* data = reinterpret_cast<varlena*>(heap_getattr(chunk, kData, columns, &is_null));
    if (VARATT_IS_COMPRESSED(data) || VARATT_IS_EXTERNAL(data)) return false;
    const Bytes bytes = content_of(data);
    if (content.empty() || bytes.size() != std::min<size_t>(content.size(), TOAST_MAX_CHUNK_SIZE)) {
      return false;
    }
    std::memmove(content.data(), bytes.data(), bytes.size());
    content = content.subspan(bytes.size());
  }
  return content.empty();
}

bool fetch(const varatt_external& pointer, std::span<uint8> content) {
  Relation toast = table_open(pointer.va_toastrelid, AccessShareLock);
  bool is_whole = false;
  if (toast->rd_tableam == GetHeapamTableAmRoutine()) {
    Relation* indexes = nullptr;
    int index_count = 0;
    const int valid = toast_open_indexes(toast, AccessShareLock, &indexes, &index_count);
    ScanKeyData key;
    ScanKeyInit(&key, kValueId, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(pointer.va_valueid));
    SnapshotData snapshot = toast_snapshot();
    SysScanDesc scan = systable_beginscan_ordered(toast, indexes[valid], &snapshot, 1, &key);
    is_whole = copy_chunks(scan, RelationGetDescr(toast), content);
    systable_endscan_ordered(scan);
    toast_close_indexes(indexes, index_count, AccessShareLock);
  }
  table_close(toast, AccessShareLock);
  return is_whole;
}

}  // namespace

void encode_bytes(Datum value, ByteBuffer& out) {
  if (char* stored = DatumGetPointer(value); VARATT_IS_EXTERNAL_ONDISK(stored)) {
    varatt_external pointer;
    VARATT_EXTERNAL_GET_POINTER(pointer, stored);
    const size_t size = VARATT_EXTERNAL_GET_EXTSIZE(pointer);
    if (!VARATT_EXTERNAL_IS_COMPRESSED(pointer)) {
      uint8* content = write_leb128(out.reserve(kMaxLeb128Size + size), size + 1);
      if (fetch(pointer, {content, size})) return out.set_end(content + size);
    }
  }
  // Here the server also reports a damaged value, in its own words.
  out.put_frame(content_of(value));
}

}  // namespace hellpk::pg

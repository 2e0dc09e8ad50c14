#include "pg/tree/log.h"

#include "pg/base/allocate.h"
#include "pg/base/relation_cache.h"
#include "pg/module.h"
#include "pg/tree/yield.h"

extern "C" {
#include <access/subtrans.h>
#include <access/xact.h>
#include <common/pg_prng.h>
#include <storage/lmgr.h>
#include <storage/predicate.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::tree {
namespace {

// A log of more pages than this gives way to the other.
constexpr BlockNumber kMostPages = 32;

// The page lock that writers share while they append. No page has this number.
constexpr BlockNumber kAppendLock = InvalidBlockNumber;

Briefing briefing_for(const Store& store) {
  return RelationCache<Briefing>::get(
      store.logs[0], [&] { return Briefing::of(read_header(store, SnapshotSelf)); });
}

bool holds_seal(const File& file, Address address, uint64 token) {
  if (address == 0) return true;
  if (block_of(address) >= file.blocks()) return false;
  const std::optional<Record> seal = file.fetch(address, SnapshotAny);
  return seal && seal->kind == Kind::kSeal && ByteReader{seal->bytes}.take_word() == token;
}

void for_each_straggler(const Pending& pending, Callback<void(Address)> visit) {
  ByteReader steps{pending.stragglers};
  for (Address address = 0; !steps.rest.empty();) visit(address += steps.take_leb128());
}

}  // namespace

void install_briefing_cache() { RelationCache<Briefing>::install(); }

Briefing Briefing::of(const Header* header) {
  if (header == nullptr) return {0, 1, 0};
  const int64 rows = header->root.fingerprint.count;
  return {header->places.log, static_cast<int>(std::clamp<int64>(rows / 100'000, 1, 25)),
          header->hashing};
}

void announce(const Store& store) { CacheInvalidateRelcacheByRelid(store.logs[0]); }

// Taking a lock brings the announcements, and a file stays in use while a writer has it locked.
Briefing append_to_log(const Store& store, Kind kind, Bytes bytes) {
  for (;;) {
    const int chosen = briefing_for(store).log;
    File file = open_file(store.logs[chosen], RowExclusiveLock);
    const Briefing briefing = briefing_for(store);
    if (briefing.log != chosen) {
      close_file(file, RowExclusiveLock);
      continue;
    }
    GetCurrentTransactionId();  // which takes a lock, as nothing may under a page lock
    LockPage(file.relation, kAppendLock, ShareLock);
    file.go_to_end();
    file.append(kind, bytes, FirstCommandId);
    UnlockPage(file.relation, kAppendLock, ShareLock);
    close_file(file, NoLock);
    return briefing;
  }
}

Log::Log(const Store& store, const Places* places, Snapshot snapshot)
    : store_(store), snapshot_(snapshot) {
  for (int i = 0; i < 2 && places != nullptr; ++i) {
    if (!places->pending[i].is_in_use) continue;
    files_[i] = open_file(store.logs[i], AccessShareLock);
    is_whole_ &= holds_seal(files_[i], places->pending[i].seal, places->token);
  }
  if (places != nullptr && is_whole_) {
    current_ = places->log;
    pending_ = places->pending;
    return;
  }
  for (int i = 0; i < 2; ++i) {
    if (files_[i].relation == nullptr) files_[i] = open_file(store.logs[i], AccessShareLock);
    pending_[i].is_in_use = true;
  }
}

void Log::close() {
  for (const File& file : files_) {
    if (file.relation != nullptr) close_file(file, AccessShareLock);
  }
}

int64 Log::pages() const {
  int64 pages = 0;
  for (int i = 0; i < 2; ++i) {
    if (!pending_[i].is_in_use) continue;
    pages += std::max<int64>(0, int64{files_[i].blocks()} - block_of(pending_[i].seal) - 1);
    // Most are the full batches of some long transaction.
    pages += pending_[i].stragglers.size() / 4;
  }
  return pages;
}

bool Log::read_file(int index, BlockNumber end, Callback<bool(const Record&)> visit) const {
  bool goes_on = true;
  const auto take = [&](const Record& record) {
    if (goes_on && record.kind != Kind::kSeal) goes_on = visit(record);
  };
  for (BlockNumber block = end; goes_on && block > block_of(pending_[index].seal);) {
    yield_point();
    files_[index].read_page(--block, snapshot_, take);
  }
  for_each_straggler(pending_[index], [&](Address address) {
    if (!goes_on) return;
    yield_point();
    // VACUUM may have removed one that was rolled back.
    const std::optional<Record> record = files_[index].fetch(address, snapshot_);
    if (!record) return;
    take(*record);
    pfree(const_cast<uint8*>(record->bytes.data()));
  });
  return goes_on;
}

void Log::read(Callback<bool(const Record&)> visit) const {
  for (const int i : {current_, 1 - current_}) {
    if (pending_[i].is_in_use && !read_file(i, files_[i].blocks(), visit)) return;
  }
}

// A later header may have sent writers to a file that this one does not use.
void Log::conflict_with_writers(Relation table) const {
  const auto conflict = [&](const Record& record) {
    if (!record.is_visible && !record.is_aborted && XidInMVCCSnapshot(record.writer, snapshot_)) {
      CheckForSerializableConflictOut(table, SubTransGetTopmostTransaction(record.writer),
                                      snapshot_);
    }
    return true;
  };
  for (int i = 0; i < 2; ++i) {
    const File file = open_file(store_.logs[i], AccessShareLock);
    PredicateLockRelation(file.relation, snapshot_);
    if (pending_[i].is_in_use) {
      read_file(i, file.blocks(), conflict);
    } else {
      for (BlockNumber block = file.blocks(); block > 0;)
        file.read_page(--block, snapshot_, [&](const Record& record) { conflict(record); });
    }
    close_file(file, AccessShareLock);
  }
}

bool Log::should_switch() const {
  return !pending_[1 - current_].is_in_use && files_[current_].blocks() > kMostPages &&
         blocks_in(store_.logs[1 - current_]) == 0;
}

bool Log::needs_upkeep() const { return pending_[1 - current_].is_in_use || should_switch(); }

// Writers append to the last page. Once a new one is added between appends, the earlier pages hold
// all that they ever will, and all that the snapshot sees. The seal keeps VACUUM from truncating
// it.
Pending Log::seal_file(int index, uint64 token) {
  File file = open_file(store_.logs[index], RowExclusiveLock);
  uint8 content[sizeof token];
  boost::endian::store_big_u64(content, token);
  GetCurrentTransactionId();
  LockPage(file.relation, kAppendLock, ExclusiveLock);
  file.start_page();
  const Address seal = file.append(Kind::kSeal, content, FirstCommandId);
  UnlockPage(file.relation, kAppendLock, ExclusiveLock);
  close_file(file, NoLock);

  ByteBuffer found;
  read_file(index, block_of(seal), [&](const Record& record) {
    if (!record.is_visible && !record.is_aborted) found.put(&record.address, sizeof(Address));
    return true;
  });
  const std::span addresses(reinterpret_cast<Address*>(const_cast<uint8*>(found.bytes().data())),
                            found.size() / sizeof(Address));
  std::sort(addresses.begin(), addresses.end());
  ByteBuffer steps;
  Address previous = 0;
  for (const Address address : addresses)
    steps.put_leb128(address - std::exchange(previous, address));
  return {true, seal, steps.bytes()};
}

void Log::seal(Places& places, bool may_leave_file) {
  const int other = 1 - current_;
  const bool switches = should_switch();
  places.token = pg_prng_uint64(&pg_global_prng_state);
  places.log = switches ? other : current_;
  places.pending = {};
  places.pending[current_] = seal_file(current_, places.token);
  if (!switches && !pending_[other].is_in_use) return;

  // Writers that lock the other file from now on have heard that it is no longer theirs.
  const bool is_deserted =
      !switches && may_leave_file && ConditionalLockRelationOid(store_.logs[other], ShareLock);
  if (is_deserted) UnlockRelationOid(store_.logs[other], ShareLock);
  if (switches) files_[other] = open_file(store_.logs[other], AccessShareLock);
  places.pending[other] = seal_file(other, places.token);
  if (is_deserted && places.pending[other].stragglers.empty()) {
    places.pending[other] = {};
    places.log_left_by = GetTopFullTransactionId();
  }
}

}  // namespace hellpk::pg::tree

#include "pg/tree/successor.h"

#include "pg/base/list.h"

extern "C" {
#include <access/xact.h>
#include <storage/procarray.h>
#include <utils/snapmgr.h>
}

namespace hellpk::pg::tree {
namespace {

// Moving costs as much as the nodes that are kept, so it waits for as much waste.
bool should_move_nodes(const Store& store, const Header& header, int64 kept_bytes) {
  constexpr int64 kToleratedBytes = int64{16} * BLCKSZ;
  const int current = header.places.nodes;
  return int64{blocks_in(store.nodes[current])} * BLCKSZ > kept_bytes * 5 / 2 + kToleratedBytes &&
         blocks_in(store.nodes[1 - current]) == 0;
}

bool is_seen_by_all(Oid oid, FullTransactionId transaction) {
  const File file = open_file(oid, AccessShareLock);
  GetOldestNonRemovableTransactionId(file.relation);  // which brings the test below up to date
  const bool is_seen = GlobalVisCheckRemovableFullXid(file.relation, transaction);
  close_file(file, AccessShareLock);
  return is_seen;
}

}  // namespace

Successor::Successor(const Store& store, const Header* previous, Log& log, bool keeps_nodes)
    : store_(store), previous_(previous) {
  if (previous != nullptr) {
    if (keeps_nodes) header = *previous;
    header.places = previous->places;
    header.aggregates_stamp = previous->aggregates_stamp;
    moves_nodes_ = should_move_nodes(store, *previous, header.node_bytes);
  }
  Places& places = header.places;
  ++places.sequence;
  // Writers hear of a header only as its transaction commits.
  log.seal(places, previous != nullptr && log.is_whole() && !previous->is_own);
  if (moves_nodes_) places.nodes = 1 - places.nodes;
  if (moves_nodes_ || previous == nullptr) {
    places.nodes_left_by = GetTopFullTransactionId();
  } else {
    link_ = previous->block;
  }
  file_ = open_file(store.nodes[places.nodes], RowExclusiveLock);
  file_.start_page();
}

Address Successor::write_node(Bytes node) {
  return file_.append(Kind::kNode, node, GetCurrentCommandId(true), link_);
}

void Successor::finish() {
  ByteBuffer bytes;
  put_header(store_, header, bytes);
  file_.append(Kind::kHeader, bytes.bytes(), GetCurrentCommandId(true), link_);
  close_file(file_, NoLock);
  if (previous_ == nullptr || Briefing::of(previous_) != Briefing::of(&header)) announce(store_);
}

bool needs_upkeep(const Store& store, const Header& header, const Log& log) {
  return log.needs_upkeep() || should_move_nodes(store, header, header.node_bytes);
}

List* files_left_behind(const Store& store, const Header& header) {
  const Places& places = header.places;
  List* files = NIL;
  if (const Oid log = store.logs[1 - places.log];
      !places.pending[1 - places.log].is_in_use && blocks_in(log) > 0) {
    files = lappend_oid(files, log);
  }
  if (const Oid nodes = store.nodes[1 - places.nodes]; blocks_in(nodes) > 0) {
    files = lappend_oid(files, nodes);
  }
  return files;
}

void reclaim_space(const Store& store, const Header& header) {
  const Places& places = header.places;
  const List* files = files_left_behind(store, header);
  for (const Oid file : Each<Oid>(files)) {
    const bool is_log = file == store.logs[1 - places.log];
    if (is_seen_by_all(file, is_log ? places.log_left_by : places.nodes_left_by))
      try_to_empty(file);
  }
}

}  // namespace hellpk::pg::tree

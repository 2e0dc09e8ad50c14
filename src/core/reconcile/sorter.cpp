#include "core/reconcile/sorter.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <cstring>

#include "core/reconcile/record.h"
#include "core/reconcile/wire.h"

namespace hellpk::reconcile {
namespace {

constexpr size_t kWindowSize = sizeof(uint64_t);
constexpr size_t kPrefetchDistance = 16;

// The item lies in a record, so eight bytes can be read at once where its digest follows.
uint64_t window_of(const Item& item, size_t depth) {
  if (item.key.size() <= depth) return 0;
  const size_t size = item.key.size() - depth;
  unsigned char bytes[kWindowSize] = {};
  if (size + item.digest.size() >= kWindowSize) {
    std::memcpy(bytes, item.key.data() + depth, kWindowSize);
  } else {
    std::memcpy(bytes, item.key.data() + depth, size);
  }
  const uint64_t window = boost::endian::load_big_u64(bytes);
  return size >= kWindowSize ? window : window & ~(UINT64_MAX >> (8 * size));
}

constexpr auto kFollows = [](const auto* a, const auto* b) {
  return a->window != b->window ? a->window > b->window : a->item.key > b->item.key;
};

}  // namespace

void Sorter::add(const Item& item) {
  const size_t size = record_size(item);
  if (records_ == nullptr) {
    records_ = static_cast<char*>(workspace_.memory()->allocate(records_capacity_, 1));
    entries_.reserve(records_capacity_ / sizeof(Entry));
  } else if (records_size_ + size > records_capacity_ || entries_.size() == entries_.capacity()) {
    write_run();
  }
  write_record(records_ + records_size_, item);
  entries_.push_back({0, records_ + records_size_});
  records_size_ += size;
  bytes_ += size;
}

// The entries' keys agree in their first `depth` bytes.
void Sorter::sort(std::span<Entry> entries, size_t depth) const {
  if (entries.size() < 8 || depth >= 16 * kWindowSize) {
    boost::sort::pdqsort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
      return read_record(a.record, 0).key < read_record(b.record, 0).key;
    });
    return;
  }
  for (Entry& entry : entries) {
    entry.window = window_of(read_record(entry.record, digest_size_), depth);
  }
  const auto by_window = [](const Entry& a, const Entry& b) { return a.window < b.window; };
  if (!std::ranges::is_sorted(entries, by_window)) {
    boost::sort::pdqsort_branchless(entries.begin(), entries.end(), by_window);
  }
  for (size_t first = 0, end = 0; first < entries.size(); first = end) {
    while (end < entries.size() && entries[end].window == entries[first].window) ++end;
    if (end - first > 1) sort(entries.subspan(first, end - first), depth + kWindowSize);
  }
}

void Sorter::write_run() {
  sort(entries_, 0);
  const uint32_t first_chunk = spool_.sealed_chunks();
  for (size_t i = 0; i < entries_.size(); ++i) {
    __builtin_prefetch(entries_[std::min(i + kPrefetchDistance, entries_.size() - 1)].record);
    spool_.append(record_of(read_record(entries_[i].record, digest_size_)));
  }
  if (runs_.empty()) shared_prefix_ = read_record(entries_.front().record, 0).key;
  for (const Entry& end : {entries_.front(), entries_.back()}) {
    shared_prefix_.resize(common_prefix(shared_prefix_, read_record(end.record, 0).key));
  }
  end_run(first_chunk);
  entries_.clear();
  records_size_ = 0;
}

void Sorter::end_run(uint32_t first_chunk) {
  spool_.seal();
  runs_.push_back({first_chunk, spool_.sealed_chunks()});
}

void Sorter::free_run_buffer() {
  if (records_ != nullptr) workspace_.memory()->deallocate(records_, records_capacity_, 1);
  records_ = nullptr;
  records_size_ = 0;
  entries_.clear();
  entries_.shrink_to_fit();
}

void Sorter::finish() {
  if (!entries_.empty()) write_run();
  free_run_buffer();
  const size_t fan_in = workspace_.sort_budget() / kChunkSize;
  while (runs_.size() - merged_runs_ > fan_in) {
    start_merge(std::min(fan_in, runs_.size() - merged_runs_ - fan_in + 1));
    const uint32_t first_chunk = spool_.sealed_chunks();
    while (const std::optional<Item> item = next()) spool_.append(record_of(*item));
    end_run(first_chunk);
  }
  start_merge(runs_.size() - merged_runs_);
}

void Sorter::start_merge(size_t runs) {
  end_merge();
  for (; runs > 0; --runs) cursors_.push_back({runs_[merged_runs_++]});
  for (Cursor& cursor : cursors_) {
    cursor.unread = spool_.load(cursor.run.chunk, cursor.buffer);
    read_item(cursor);
    heap_.push_back(&cursor);
  }
  std::ranges::make_heap(heap_, kFollows);
}

void Sorter::read_item(Cursor& cursor) {
  cursor.item = read_record(cursor.unread.data(), digest_size_);
  cursor.window = window_of(cursor.item, shared_prefix_.size());
  cursor.unread.remove_prefix(record_size(cursor.item));
}

void Sorter::advance_least() {
  Cursor* cursor = heap_.front();
  if (cursor->unread.empty()) {
    spool_.release(cursor->run.chunk++);
    if (cursor->run.chunk == cursor->run.end_chunk) {
      std::ranges::pop_heap(heap_, kFollows);
      heap_.pop_back();
      return;
    }
    cursor->unread = spool_.load(cursor->run.chunk, cursor->buffer);
  }
  read_item(*cursor);
  // Unlike a pop and a push, this stops at once when a table lies in key order.
  size_t hole = 0;
  for (size_t child = 1; child < heap_.size(); child = 2 * hole + 1) {
    if (child + 1 < heap_.size()) child += kFollows(heap_[child], heap_[child + 1]) ? 1 : 0;
    if (!kFollows(cursor, heap_[child])) break;
    heap_[hole] = heap_[child];
    hole = child;
  }
  heap_[hole] = cursor;
}

std::optional<Item> Sorter::next() {
  if (yielded_) advance_least();
  yielded_ = !heap_.empty();
  if (!yielded_) return std::nullopt;
  return heap_.front()->item;
}

void Sorter::end_merge() {
  for (const Cursor& cursor : cursors_) {
    if (cursor.buffer != nullptr) workspace_.delete_buffer(cursor.buffer);
  }
  cursors_.clear();
  heap_.clear();
  yielded_ = false;
}

void Sorter::clear() {
  end_merge();
  free_run_buffer();
  spool_.clear();
  runs_.clear();
  merged_runs_ = 0;
  bytes_ = 0;
}

}  // namespace hellpk::reconcile

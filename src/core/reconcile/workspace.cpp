#include "core/reconcile/workspace.h"

#include <algorithm>

namespace hellpk::reconcile {
namespace {

// A merge needs a few chunks at once, and a key must fit in the sort buffer.
constexpr size_t kLeastBudget = 32 * kChunkSize;

}  // namespace

Workspace::Workspace(std::pmr::memory_resource& memory, size_t budget)
    : memory_(memory), budget_(std::max(budget, kLeastBudget)), free_slots_(&memory) {}

Chunk Workspace::store(char* buffer, size_t size) {
  poll();
  Chunk chunk{.size = static_cast<uint32_t>(size)};
  if (resident_bytes_ + kChunkSize <= chunk_budget()) {
    resident_bytes_ += kChunkSize;
    chunk.memory = buffer;
    return chunk;
  }
  if (free_slots_.empty()) free_slots_.push_back(slots_++);
  chunk.slot = free_slots_.back();
  free_slots_.pop_back();
  write(uint64_t{chunk.slot} * kChunkSize, {buffer, size});
  delete_buffer(buffer);
  return chunk;
}

std::string_view Workspace::load(const Chunk& chunk, char*& buffer) {
  poll();
  if (chunk.memory != nullptr) return {chunk.memory, chunk.size};
  if (buffer == nullptr) buffer = new_buffer();
  read(uint64_t{chunk.slot} * kChunkSize, {buffer, chunk.size});
  return {buffer, chunk.size};
}

void Workspace::release(Chunk& chunk) {
  if (chunk.memory != nullptr) {
    delete_buffer(chunk.memory);
    resident_bytes_ -= kChunkSize;
  } else if (chunk.size > 0) {
    free_slots_.push_back(chunk.slot);
  }
  chunk = {};
}

void Spool::seal() {
  if (tail_ == nullptr) return;
  chunks_.push_back(workspace_.store(tail_, tail_size_));
  tail_ = nullptr;
  tail_size_ = 0;
}

void Spool::clear() {
  if (tail_ != nullptr) workspace_.delete_buffer(tail_);
  tail_ = nullptr;
  tail_size_ = 0;
  for (Chunk& chunk : chunks_) workspace_.release(chunk);
  chunks_.clear();
  chunks_.shrink_to_fit();
}

void ByteQueue::push(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), kChunkSize - spool_.unsealed_bytes() % kChunkSize);
    spool_.append(bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
}

void ByteQueue::pop(size_t most, std::pmr::string& out) {
  while (most > 0 && !empty()) {
    if (head_chunk_ == spool_.sealed_chunks()) spool_.seal();
    const std::string_view chunk = spool_.load(head_chunk_, buffer_);
    const std::string_view taken = chunk.substr(head_offset_, most);
    out.append(taken);
    most -= taken.size();
    head_offset_ += taken.size();
    if (head_offset_ == chunk.size()) {
      spool_.release(head_chunk_++);
      head_offset_ = 0;
    }
  }
  if (empty()) clear();
}

void ByteQueue::clear() {
  spool_.clear();
  head_chunk_ = 0;
  head_offset_ = 0;
}

}  // namespace hellpk::reconcile

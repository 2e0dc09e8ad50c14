// The memory and the temporary file that one side of a reconciliation works in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hellpk::reconcile {

constexpr size_t kChunkSize = size_t{32} * 1024;

// Up to kChunkSize bytes, in memory or else in a slot of the file.
struct Chunk {
  char* memory = nullptr;
  uint32_t slot = 0;
  uint32_t size = 0;
};

// Whoever owns `memory` frees all of it at once: nothing made in a workspace needs destroying.
class Workspace {
 public:
  Workspace(std::pmr::memory_resource& memory, size_t budget);

  std::pmr::memory_resource* memory() const { return &memory_; }

  // The budget's shares. What they leave is for tables of chunks, and for messages.
  size_t chunk_budget() const { return budget_ / 8 * 5 - kBuffersInUse * kChunkSize; }
  size_t sort_budget() const { return budget_ / 8; }
  size_t index_budget() const { return budget_ / 16; }

  char* new_buffer() { return static_cast<char*>(memory_.allocate(kChunkSize, 1)); }
  void delete_buffer(char* buffer) { memory_.deallocate(buffer, kChunkSize, 1); }

  // Takes over a buffer. It stays in memory while the budget lasts.
  Chunk store(char* buffer, size_t size);
  // A chunk in the file is read into `buffer`, which is made if null.
  std::string_view load(const Chunk& chunk, char*& buffer);
  void release(Chunk& chunk);

  // Called often, so that long work can be cancelled.
  virtual void poll() = 0;

 protected:
  ~Workspace() = default;

 private:
  // Being filled or read, and so not counted as chunks.
  static constexpr size_t kBuffersInUse = 8;

  virtual void write(uint64_t offset, std::string_view bytes) = 0;
  virtual void read(uint64_t offset, std::span<char> bytes) = 0;

  std::pmr::memory_resource& memory_;
  size_t budget_;
  size_t resident_bytes_ = 0;
  uint32_t slots_ = 0;
  std::pmr::vector<uint32_t> free_slots_;
};

// A sequence of records that grows at its end. No record spans two chunks.
class Spool {
 public:
  explicit Spool(Workspace& workspace) : workspace_(workspace), chunks_(workspace.memory()) {}

  // Takes a record of at most kChunkSize bytes, and returns its copy.
  const char* append(std::string_view record) {
    if (tail_ == nullptr || tail_size_ + record.size() > kChunkSize) {
      seal();
      tail_ = workspace_.new_buffer();
    }
    char* const copy = tail_ + tail_size_;
    tail_size_ += record.copy(copy, record.size());
    return copy;
  }

  // Ends the chunk being filled, which makes its records readable.
  void seal();

  uint32_t sealed_chunks() const { return chunks_.size(); }
  uint32_t unsealed_bytes() const { return tail_size_; }

  std::string_view load(uint32_t chunk, char*& buffer) const {
    return workspace_.load(chunks_[chunk], buffer);
  }
  void release(uint32_t chunk) { workspace_.release(chunks_[chunk]); }
  void clear();

 private:
  Workspace& workspace_;
  std::pmr::vector<Chunk> chunks_;
  char* tail_ = nullptr;
  uint32_t tail_size_ = 0;
};

// A first-in, first-out queue of bytes.
class ByteQueue {
 public:
  explicit ByteQueue(Workspace& workspace) : spool_(workspace) {}

  bool empty() const {
    return head_chunk_ == spool_.sealed_chunks() && spool_.unsealed_bytes() == 0;
  }
  void push(std::string_view bytes);
  // Moves up to `most` bytes to the end of `out`.
  void pop(size_t most, std::pmr::string& out);
  void clear();

 private:
  Spool spool_;
  uint32_t head_chunk_ = 0;
  size_t head_offset_ = 0;
  char* buffer_ = nullptr;
};

}  // namespace hellpk::reconcile

// What the reconciliation unit tests and fuzz targets share.
#pragma once

#include <algorithm>
#include <memory_resource>
#include <string>
#include <unordered_set>

#include "core/reconcile/sorted_store.h"
#include "core/reconcile/workspace.h"

namespace hellpk::reconcile::testing {

// Frees everything at its end, as a memory context does, and notes the peak.
class Arena : public std::pmr::memory_resource {
 public:
  ~Arena() override {
    for (void* block : blocks_) operator delete(block);
  }

  size_t peak = 0;

 private:
  void* do_allocate(size_t size, size_t) override {
    peak = std::max(peak, used_ += size);
    return *blocks_.insert(operator new(size)).first;
  }
  void do_deallocate(void* block, size_t size, size_t) override {
    used_ -= size;
    blocks_.erase(block);
    operator delete(block);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::unordered_set<void*> blocks_;
  size_t used_ = 0;
};

class TestWorkspace final : public Arena, public Workspace {
 public:
  explicit TestWorkspace(size_t budget = 1 << 20) : Workspace(*this, budget) {}

  void poll() override {}

  std::string file;

 private:
  void write(uint64_t offset, std::string_view bytes) override {
    file.resize(std::max<size_t>(file.size(), offset + bytes.size()));
    bytes.copy(file.data() + offset, bytes.size());
  }
  void read(uint64_t offset, std::span<char> bytes) override {
    file.copy(bytes.data(), bytes.size(), offset);
  }
};

inline fingerprint::Sum lift(std::string_view digest) {
  DigestBytes bytes{};
  std::ranges::copy(digest, bytes.begin());
  return fingerprint::Sum::from_little_endian(bytes);
}

// Any well-mixed function will do where no other implementation has to agree.
inline DigestBytes mixed_digest(std::string_view bytes) {
  const auto half = [](std::string_view of) {
    return fingerprint::hash_row({reinterpret_cast<const uint8_t*>(of.data()), of.size()});
  };
  fingerprint::Sum sum = half(bytes);
  const fingerprint::Sum high = half(low_bytes(sum.to_little_endian(), 16));
  sum.words[2] = high.words[0];
  sum.words[3] = high.words[1];
  return sum.to_little_endian();
}

}  // namespace hellpk::reconcile::testing

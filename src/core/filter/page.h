// The page that every kind of filter is stored in, and the means of changing one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace hellpk::filter {

inline constexpr unsigned kChunkBytes = 32;
inline constexpr unsigned kChunks = 239;
inline constexpr unsigned kBodyBytes = kChunks * kChunkBytes;

using Body = std::array<uint8_t, kBodyBytes>;

// Says whose page this is. A page with any other stamp than the expected one knows nothing.
struct Stamp {
  uint32_t generation;
  uint32_t layer;
  uint32_t ordinal;  // within the layer

  bool operator==(const Stamp&) const = default;
};

// The stamp of a page that could not take a key, and so answers "maybe" to all.
inline constexpr Stamp kSaturated{0, UINT32_MAX, UINT32_MAX};

struct Counts {
  uint16_t keys;
  uint16_t pinned;  // those of the keys that stand for several rows, and cannot be deleted
};

// Each chunk of the body has a check value of its own, so a probe can afford to verify what it
// reads.
struct Page {
  std::array<uint8_t, 24> server_header;
  Stamp stamp;
  Counts counts;
  std::array<uint8_t, 26> reserved;
  std::array<uint16_t, kChunks> checks;
  Body body;

  // Makes this an empty page, leaving the server's header alone.
  void format(Stamp new_stamp);

  // These two take a range of the body's bytes.
  bool intact(unsigned offset = 0, unsigned size = kBodyBytes) const {
    for (unsigned chunk = offset / kChunkBytes; chunk * kChunkBytes < offset + size; ++chunk) {
      if (checks[chunk] != check_of(chunk)) return false;
    }
    return true;
  }

  void seal(unsigned offset = 0, unsigned size = kBodyBytes) {
    for (unsigned chunk = offset / kChunkBytes; chunk * kChunkBytes < offset + size; ++chunk) {
      checks[chunk] = check_of(chunk);
    }
  }

 private:
  uint16_t check_of(unsigned chunk) const {
    uint64_t words[4];
    std::memcpy(words, &body[chunk * kChunkBytes], sizeof words);
    const auto mix = [](uint64_t left, uint64_t right) {
      const __uint128_t product = static_cast<__uint128_t>(left) * right;
      return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    };
    const uint64_t sum = mix(words[0] ^ 0x9e3779b97f4a7c15, words[1] ^ 0xbf58476d1ce4e5b9) +
                         mix(words[2] ^ 0x94d049bb133111eb, words[3] ^ 0xd6e8feb86659fd93);
    return static_cast<uint16_t>((sum * 0x2545f4914f6cdd1d) >> 48);
  }
};
static_assert(sizeof(Page) == 8192 && offsetof(Page, body) % kChunkBytes == 0);

// New bytes for the body of one of a group's pages.
struct Patch {
  unsigned page;
  unsigned offset;
  unsigned size;
  const void* bytes;
};

inline constexpr unsigned kMaxGroupPages = 7;
inline constexpr unsigned kMaxPatches = 3;

// The pages that one key can touch: page 0, which probes read, and any that hold row addresses.
// The calls may leave by longjmp, so callers hold nothing that needs destroying.
class Group {
 public:
  // The body of a page, or null if the range given cannot be trusted.
  virtual const Body* read(unsigned page, unsigned offset, unsigned size) = 0;

  // Changes ranges that were read, and page 0's counts: all of it or none, even across a crash.
  virtual void write(std::span<const Patch> patches, Counts counts) = 0;

  // Makes the group answer "maybe" from now on. Nothing may be written afterwards.
  virtual void saturate() = 0;

  const Page& front() const { return *front_; }

 protected:
  ~Group() = default;
  Page* front_ = nullptr;
};

// A group in private memory, for many changes at once. The caller verifies the pages beforehand and
// seals them afterwards.
class ScratchGroup final : public Group {
 public:
  explicit ScratchGroup(Page* pages) { front_ = pages; }

  const Body* read(unsigned page, unsigned, unsigned) override { return &front_[page].body; }
  void write(std::span<const Patch> patches, Counts counts) override;
  void saturate() override { front_->stamp = kSaturated; }
};

}  // namespace hellpk::filter

// The split-block Bloom filter: a key sets one bit in each 32-bit word of one 256-bit block.
#pragma once

#include <array>
#include <cstdint>

#include "core/filter/kind.h"

namespace hellpk::filter::bloom {

extern const Kind kKind;

// The false-positive rate with this many keys per block, on average.
double rate_at(double keys_per_block);

// The two operations on a block, in one instruction set. All sets give the same bits.
struct BlockCode {
  bool (*test)(const uint8_t* block, uint32_t key);
  // Writes the block with the key added to `result`; returns whether that differs.
  bool (*add)(const uint8_t* block, uint32_t key, uint8_t* result);
};

extern const BlockCode kPortableCode;
// The fastest that this CPU can run.
BlockCode best_code() noexcept;

}  // namespace hellpk::filter::bloom

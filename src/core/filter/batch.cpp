#include "core/filter/batch.h"

#include <algorithm>
#include <array>
#include <bit>

namespace hellpk::filter {
namespace {

// Few enough bins that the place each is written at stays in the CPU's cache.
constexpr unsigned kDigitBits = 6;
constexpr unsigned kBins = 1U << kDigitBits;

// An American flag sort on one digit of the group number, then on the digits below it.
void sort_from_digit(const Shape& shape, std::span<Entry> entries, unsigned shift) {
  if (entries.size() < kBins) {
    std::ranges::sort(entries, {}, &Entry::hash);
    return;
  }
  const auto bin_of = [shape, shift](const Entry& entry) {
    return (shape.group_of(entry.hash) >> shift) % kBins;
  };
  std::array<size_t, kBins> ends{};
  for (const Entry& entry : entries) ++ends[bin_of(entry)];
  std::array<size_t, kBins> next;
  for (size_t bin = 0, start = 0; bin < kBins; ++bin) {
    next[bin] = start;
    ends[bin] = start += ends[bin];
  }
  // Each swap puts one entry in its place. Sweeping, rather than following each displaced entry,
  // keeps the swaps independent of one another, so that their cache misses overlap.
  for (bool unplaced = true; unplaced;) {
    unplaced = false;
    for (unsigned bin = 0; bin < kBins; ++bin) {
      for (size_t at = next[bin]; at < ends[bin]; ++at) {
        std::swap(entries[at], entries[next[bin_of(entries[at])]++]);
      }
      unplaced |= next[bin] < ends[bin];
    }
  }
  if (shift == 0) return;
  for (size_t bin = 0, start = 0; bin < kBins; start = ends[bin++]) {
    sort_from_digit(shape, entries.subspan(start, ends[bin] - start), shift - kDigitBits);
  }
}

}  // namespace

void sort_by_group(const Shape& shape, std::span<Entry> entries) {
  const unsigned bits = std::bit_width(shape.groups - 1);
  if (bits > 0) sort_from_digit(shape, entries, (bits - 1) / kDigitBits * kDigitBits);
}

}  // namespace hellpk::filter

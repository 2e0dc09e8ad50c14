// The filters' own cost, on one page in the CPU's cache.

#include <benchmark/benchmark.h>

#include <vector>

#include "core/filter/bloom.h"
#include "core/filter/cuckoo.h"

namespace hellpk::filter {
namespace {

void probe_absent_key(benchmark::State& state, const Kind* kind) {
  const Shape shape = kind->shape_for(0.004);
  std::vector<Page> pages(shape.pages_per_group);
  ScratchGroup group(pages.data());
  for (int64_t key = 1; key <= shape.capacity; ++key) {
    kind->insert(shape, group, {hash_integer(key), static_cast<Row>(key)}, true);
  }
  int64_t absent = 0;
  for ([[maybe_unused]] auto round : state) {
    benchmark::DoNotOptimize(kind->body_may_contain(shape, pages[0].body, hash_integer(--absent)));
  }
}
BENCHMARK_CAPTURE(probe_absent_key, bloom, &bloom::kKind);
BENCHMARK_CAPTURE(probe_absent_key, cuckoo, &cuckoo::kKind);

}  // namespace
}  // namespace hellpk::filter

#include <benchmark/benchmark.h>

#include "core/key/ancestry.h"

namespace hellpk::key {
namespace {

void key_child_prefix(benchmark::State& state) {
  uint64_t counter = 0;
  for (auto _ : state)
    benchmark::DoNotOptimize(child_prefix(Format::kHellpk, Key::from_halves(1, ++counter)));
}
BENCHMARK(key_child_prefix);

}  // namespace
}  // namespace hellpk::key

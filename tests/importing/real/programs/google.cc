#include <benchmark/benchmark.h>

#include <cstdio>
#include <vector>

static void Fill(benchmark::State& state) {
  for (auto _ : state) benchmark::DoNotOptimize(std::vector<char>(state.range(0)));
  state.SetComplexityN(state.range(0));
}

static void Loud(benchmark::State& state) {
  std::puts("loading the index");
  for (auto _ : state) benchmark::ClobberMemory();
}

BENCHMARK(Fill)->Name("BM_Fill")->Arg(64)->Arg(4096)->Complexity(benchmark::oN);
BENCHMARK(Fill)->Name("BM_Twin")->Arg(8)->Repetitions(2);
BENCHMARK(Fill)->Name("BM_Twin")->Arg(8)->Repetitions(2);
BENCHMARK(Loud)->Name("BM_Loud")->Iterations(1000);

int main(int argc, char** argv) {
  std::puts("shop 1.4 {debug}");
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  std::puts("done");
}

// Resident memory while ever new input shapes pass through one oneDNN convolution.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <fstream>

#include "executor/runtime/executor.h"

namespace oarlock {
namespace {

double ResidentMegabytes() {
  double mapped = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE) / 1e6;
}

Tensor Ones(const Dims& dims) {
  return Tensor::FromVector(std::vector<float>(dims.numel(), 1), dims);
}

void ConvolutionOfNewShapes(benchmark::State& state) {
  constexpr int kSide = 100;
  Program program;
  program.blocks[0].vars = {
      {"x", {}},
      {"y", {}},
      {"w", {.type = {DataType::kFloat32, {16, 8, 3, 3}}, .persistable = true}}};
  program.blocks[0].ops = {{"conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"y"}}}}};
  Scope scope;
  scope.Local("w") = Ones({16, 8, 3, 3});
  RunOptions options;
  options.forced_kernels["conv2d"] = Library::kOneDnn;
  Executor executor(scope, options);
  const NamedVariables first = {{"x", Ones({1, 8, 3, 3})}};
  const auto plan =
      Compile(program, RequestFor(program, {&first, 1}, {"y"}), options, Purpose::kPredict);
  int shape = 0;
  for ([[maybe_unused]] auto turn : state) {
    executor.Run(plan, {{"x", Ones({1, 8, 3 + shape % kSide, 3 + shape / kSide * 37 % kSide})}});
    if (++shape % 2000 == 0) state.counters[Cat("MB_after_", shape)] = ResidentMegabytes();
  }
}

BENCHMARK(ConvolutionOfNewShapes)->Iterations(10000)->UseRealTime();

}  // namespace
}  // namespace oarlock

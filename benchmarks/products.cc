// The three products of a dense layer, on oneDNN and on Highway.
#include <benchmark/benchmark.h>

#include <random>

#include "framework/tensor/tensor.h"
#include "kernels/math/gemm.h"

namespace oarlock {
namespace {

enum Product : uint8_t { kForward, kInputGradient, kWeightGradient };

// Arguments: rows, inputs, outputs, the product, the library, and the percentage of nonzero
// activations.
void DenseProduct(benchmark::State& state) {
  const int64_t rows = state.range(0), inputs = state.range(1), outputs = state.range(2);
  std::mt19937 random;
  const auto matrix = [&](int64_t height, int64_t width, int64_t percent) {
    std::vector<float> values(height * width);
    for (float& value : values) value = std::cmp_less(random() % 100, percent) ? 0.5F : 0;
    return Tensor::FromVector(values);
  };
  Tensor x = matrix(rows, inputs, state.range(5));
  Tensor w = matrix(inputs, outputs, 100);
  Tensor y = matrix(rows, outputs, state.range(5));
  Context context;
  for ([[maybe_unused]] auto turn : state) {
    context.BeginStep(static_cast<Library>(state.range(4)));
    const MatrixRef weights{w.raw(), outputs, state.range(3) == kInputGradient, 0,
                            w.buffer().get()};
    if (state.range(3) == kForward) {
      Gemm(context, rows, outputs, inputs, Matrix(x.raw(), inputs), weights,
           y.mutable_data<float>());
    } else if (state.range(3) == kInputGradient) {
      Gemm(context, rows, inputs, outputs, Matrix(y.raw(), outputs), weights,
           x.mutable_data<float>());
    } else {
      Gemm(context, inputs, outputs, rows, Transposed(x.raw(), inputs), Matrix(y.raw(), outputs),
           w.mutable_data<float>());
    }
  }
  state.counters["FLOP"] = {2.0 * rows * inputs * outputs,
                            benchmark::Counter::kIsIterationInvariantRate};
}

void Shapes(benchmark::Benchmark* benchmark) {
  benchmark->ArgNames({"rows", "inputs", "outputs", "product", "library", "percent"})
      ->UseRealTime()
      ->MinTime(0.1);
  for (const auto& [rows, inputs, outputs] : {std::array{512, 247, 512},
                                              {512, 512, 256},
                                              {256, 3300, 512},
                                              {1000, 100, 300},
                                              {1, 512, 256}}) {
    for (const Product product : {kForward, kInputGradient, kWeightGradient}) {
      for (const Library library : {Library::kOneDnn, Library::kCpu}) {
        benchmark->Args({rows, inputs, outputs, product, static_cast<int>(library), 100});
      }
    }
  }
}

BENCHMARK(DenseProduct)->Apply(Shapes);

}  // namespace
}  // namespace oarlock

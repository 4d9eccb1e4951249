// The three products of a dense layer, on oneDNN and on Highway.
#include <benchmark/benchmark.h>

#include <random>

#include "framework/tensor/tensor.h"
#include "kernels/math/dense.h"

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
  Tensor result(DataType::kFloat32, {std::max({x.numel(), w.numel(), y.numel()})});
  Context context;
  for ([[maybe_unused]] auto turn : state) {
    context.BeginStep(static_cast<Library>(state.range(4)));
    const DenseLayer<float> layer{
        rows, inputs, outputs, x.data<float>(), {w.raw(), outputs, false, 0, w.buffer().get()},
        {},   true};
    float* to = result.mutable_data<float>();
    if (state.range(3) == kForward) {
      layer.Forward(context, nullptr, to);
    } else {
      layer.Backward(context, nullptr, y.data<float>(),
                     state.range(3) == kInputGradient ? to : nullptr,
                     state.range(3) == kWeightGradient ? to : nullptr, nullptr);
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
      for (const int percent : {50, 35, 20})
        benchmark->Args(
            {rows, inputs, outputs, product, static_cast<int>(Library::kOneDnn), percent});
    }
  }
}

BENCHMARK(DenseProduct)->Apply(Shapes);

}  // namespace
}  // namespace oarlock

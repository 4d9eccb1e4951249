#include "kernels/math/dense.h"

#include "kernels/math/binary.h"
#include "kernels/math/fold.h"
#include "kernels/math/gemm_parts.h"
#include "kernels/math/packed.h"
#include "kernels/simd/fold.h"

namespace oarlock {
namespace {

constexpr int64_t kGrain = 64;  // rows

// Unless threads share the rows of the product, there is one tile, whose stages share out their own
// work.
template <class Tile>
void ForEachTile(Context& context, int64_t rows, int64_t columns, int64_t terms, const Tile& tile) {
  constexpr int64_t kTileRows = 512;
  constexpr int64_t kRowGrain = 8;
  if (!context.on_host() || SplitFor(rows, columns, terms) != Split::kRows) return tile(0, rows);
  ShareGrains(rows, kRowGrain, kRowGrain * (terms + 8) * columns / 8,
              [&](int64_t begin, int64_t end) {
                for (int64_t row = begin; row < end; row += kTileRows)
                  tile(row, std::min(end, row + kTileRows));
              });
}

// Above this share of nonzero values, the dense product is faster.
constexpr double kMostDensity = 0.62;

// From a few rows, and so from the batch alone. It is 1 where skipping cannot pay: `columns` is the
// width of the other operand.
template <class T>
double Density(const DenseLayer<T>& layer, const Context& context, const T* matrix, int64_t width,
               int64_t columns) {
  constexpr int64_t kSampled = 4;
  if (!layer.skips_zeros || !context.on_host() || !std::is_same_v<T, float> ||
      layer.rows < kGrain || width < 32 || columns < 64)
    return 1;
  int64_t count = 0;
  for (int64_t i = 0; i < kSampled; ++i) {
    const T* row = matrix + i * (layer.rows / kSampled) * width;
    count += std::count_if(row, row + width, [](T value) { return value != 0; });
  }
  // Dense products in bfloat16 take half the time.
  const double handicap =
      context.precision() == Precision::kBFloat16 && !SparseBFloat16Pays() ? 2 : 1;
  return handicap * static_cast<double>(count) / static_cast<double>(kSampled * width);
}

OneThreadGemm SparseKernel(const Context& context, const GemmArgs& args, bool on_right) {
  if (Rounds(context, args) && SparseBFloat16Pays())
    return on_right ? SparseRightBFloat16Gemm : SparseLeftBFloat16Gemm;
  return on_right ? SparseRightGemm : SparseLeftGemm;
}

void Multiply(Context& context, double density, const GemmArgs& args, const void* bias = nullptr) {
  density <= kMostDensity ? ShareProduct(context, SparseKernel(context, args, false), args, bias)
                          : Gemm(context, args, bias);
}

// A matrix with a row for each row of the batch.
template <class T>
struct Factor {
  const T* data;
  int64_t width;
  double density;
};

// out = left^T * right
template <class T>
void MultiplyTransposed(Context& context, int64_t rows, Factor<T> left, Factor<T> right, T* out) {
  const GemmArgs args{kTypeOf<T>,
                      left.width,
                      right.width,
                      rows,
                      Transposed(left.data, left.width),
                      Matrix(right.data, right.width),
                      out,
                      right.width};
  if (std::min(left.density, right.density) > kMostDensity) return WeightGradient(context, args);
  // Skipping those on the right costs a transpose.
  const bool on_right = left.density > kMostDensity || right.density < 0.8 * left.density;
  ShareProduct(context, SparseKernel(context, args, on_right), args, nullptr);
}

// The gradients of the input and the weights.
template <class T>
struct LayerGradient {
  DenseLayer<T> layer;
  const T* y;
  const T* dy;
  T* before_activation;  // null if there is none
  T* dx;
  T* dw;

  const T* dz() const { return before_activation != nullptr ? before_activation : dy; }

  // Of rows [begin, end) alone.
  LayerGradient Part(int64_t begin, int64_t end) const {
    const auto from = [&](auto* matrix, int64_t width) {
      return matrix != nullptr ? matrix + begin * width : nullptr;
    };
    LayerGradient part{layer, from(y, layer.outputs), from(dy, layer.outputs),
                       from(before_activation, layer.outputs), from(dx, layer.inputs)};
    part.layer.rows = end - begin;
    part.layer.x = from(layer.x, layer.inputs);
    return part;
  }

  void Run(Context& context) const {
    const auto [rows, inputs, outputs, x, w, activation, skips_zeros] = layer;
    MatrixRef w_transposed = w;
    w_transposed.transposed = !w.transposed;
    // A relu's gradient is zero wherever its result is.
    const Factor<T> grads{
        dz(), outputs,
        Density(layer, context, activation.kind == Activation::kRelu ? y : dy, outputs, inputs)};
    ForEachTile(context, rows, inputs, outputs, [&](int64_t begin, int64_t end) {
      const LayerGradient tile = Part(begin, end);
      if (before_activation != nullptr) {
        ActivateGrad<T>(context, activation, nullptr, tile.y, tile.dy, tile.before_activation,
                        (end - begin) * outputs);
      }
      if (dx == nullptr) return;
      Multiply(context, grads.density,
               {kTypeOf<T>, end - begin, inputs, outputs, Matrix(tile.dz(), outputs), w_transposed,
                tile.dx, inputs});
    });
    if (dw == nullptr) return;
    const Factor<T> values{x, inputs, Density(layer, context, x, inputs, outputs)};
    MultiplyTransposed(context, rows, w.transposed ? grads : values, w.transposed ? values : grads,
                       dw);
  }
};

// Each thread finds the gradient of the weights from its own rows, and these are added up. Where
// the weights are small beside the batch, that moves less between cores than sharing out the
// weights.
bool RunByRows(Context& context, const LayerGradient<float>& whole, float* dbias) {
  const int64_t parts = Threads();
  const auto [rows, inputs, outputs] =
      std::tuple(whole.layer.rows, whole.layer.inputs, whole.layer.outputs);
  const int64_t size = inputs * outputs;
  if (!context.on_host() || whole.dw == nullptr || parts == 1 || rows < kGrain * parts ||
      size > rows / parts * (inputs + outputs))
    return false;

  auto* dws = context.Scratch<float>((parts - 1) * size);
  auto* dbiases = context.Scratch<float>(parts * outputs);
  ParallelTasks(parts, [&](int64_t i) {
    LayerGradient<float> part = whole.Part(rows * i / parts, rows * (i + 1) / parts);
    part.dw = i == 0 ? whole.dw : dws + (i - 1) * size;

    part.Run(context);
    if (dbias != nullptr)
      simd::FoldColumns(Fold::kSum, 0, part.dz(), part.layer.rows, outputs, outputs,
                        dbiases + i * outputs);
  });
  if (dbias != nullptr) SumRows(context, dbiases, parts, outputs, dbias);
  ParallelFor(size, 2 * parts, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < parts - 1; ++i)
      ApplyBinary<float>(context, Binary::kAdd, whole.dw + begin, dws + i * size + begin,
                         whole.dw + begin, end - begin);
  });
  return true;
}

}  // namespace

template <class T>
void DenseLayer<T>::Forward(Context& context, const T* bias, T* y) const {
  const GemmArgs product{kTypeOf<T>, rows, outputs, inputs, Matrix(x, inputs), w, y, outputs};
  if constexpr (std::is_same_v<T, float>) {
    if (context.on_host() && KeepsCopy(context, w.owner) && inputs > 0 && outputs > 0 &&
        !Rounds(context, product) && Density(*this, context, x, inputs, outputs) > kMostDensity) {
      const PackedWeights weights(context, w, inputs, outputs);
      return oarlock::Multiply({.rows = rows,
                                .a = x,
                                .a_stride = inputs,
                                .b = weights.matrix(),
                                .c = y,
                                .c_stride = outputs,
                                .epilogue = {.bias = bias, .activation = activation},
                                .skips_zeros = skips_zeros});
    }
  }
  if (activation.kind == Activation::kIdentity)
    return Multiply(context, Density(*this, context, x, inputs, outputs), product, bias);
  ForEachTile(context, rows, outputs, inputs, [&](int64_t begin, int64_t end) {
    DenseLayer tile = *this;
    tile.rows = end - begin;
    Multiply(context, Density(tile, context, x + begin * inputs, inputs, outputs),
             RowsOf(product, begin, end), bias);
    Activate(context, activation, y + begin * outputs, y + begin * outputs, tile.rows * outputs);
  });
}

template <class T>
void DenseLayer<T>::Backward(Context& context, const T* y, const T* dy, T* dx, T* dw,
                             T* dbias) const {
  LayerGradient<T> gradient{
      *this,
      y,
      dy,
      activation.kind != Activation::kIdentity ? context.Scratch<T>(rows * outputs) : nullptr,
      dx,
      dw};
  if constexpr (std::is_same_v<T, float>) {
    if (RunByRows(context, gradient, dbias)) return;
  }
  gradient.Run(context);
  if (dbias != nullptr) SumRows(context, gradient.dz(), rows, outputs, dbias);
}

template struct DenseLayer<float>;
template struct DenseLayer<double>;

}  // namespace oarlock

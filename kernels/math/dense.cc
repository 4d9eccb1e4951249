#include "kernels/math/dense.h"

#include "kernels/math/fold.h"

namespace oarlock {
namespace {

// With few rows there is one tile, and its stages share out their own work.
template <class Tile>
void ForEachTile(Context& context, int64_t rows, int64_t terms_in_row, const Tile& tile) {
  constexpr int64_t kGrain = 64;
  constexpr int64_t kTileRows = 256;
  if (!context.on_host() || rows < kGrain * Threads()) return tile(0, rows);
  ParallelFor((rows + kGrain - 1) / kGrain, kGrain * terms_in_row / 8,
              [&](int64_t first, int64_t last) {
                const int64_t end = std::min(rows, last * kGrain);
                for (int64_t row = first * kGrain; row < end; row += kTileRows)
                  tile(row, std::min(end, row + kTileRows));
              });
}

}  // namespace

template <class T>
void DenseLayer<T>::Forward(Context& context, const T* bias, T* y) const {
  const GemmArgs product{kTypeOf<T>, rows, outputs, inputs, Matrix(x, inputs), w, y, outputs};
  if (activation.kind == Activation::kIdentity) return Gemm(context, product, bias);
  ForEachTile(context, rows, (inputs + 8) * outputs, [&](int64_t begin, int64_t end) {
    Gemm(context, RowsOf(product, begin, end), bias);
    Activate(context, activation, y + begin * outputs, y + begin * outputs,
             (end - begin) * outputs);
  });
}

template <class T>
void DenseLayer<T>::Backward(Context& context, const T* y, const T* dy, T* dx, T* dw,
                             T* dbias) const {
  T* before_activation =
      activation.kind != Activation::kIdentity ? context.Scratch<T>(rows * outputs) : nullptr;
  const T* dz = before_activation != nullptr ? before_activation : dy;
  MatrixRef w_transposed = w;
  w_transposed.transposed = !w.transposed;
  const GemmArgs product{kTypeOf<T>,          rows,         inputs, outputs,
                         Matrix(dz, outputs), w_transposed, dx,     inputs};
  ForEachTile(context, rows, (inputs + 8) * outputs, [&](int64_t begin, int64_t end) {
    const int64_t at = begin * outputs;
    if (before_activation != nullptr) {
      ActivateGrad<T>(context, activation, nullptr, y != nullptr ? y + at : nullptr, dy + at,
                      before_activation + at, (end - begin) * outputs);
    }
    if (dx != nullptr) Gemm(context, RowsOf(product, begin, end));
  });
  if (dbias != nullptr) SumRows(context, dz, rows, outputs, dbias);
  if (dw == nullptr) return;
  if (w.transposed)
    return Gemm(context, outputs, inputs, rows, Transposed(dz, outputs), Matrix(x, inputs), dw);
  Gemm(context, inputs, outputs, rows, Transposed(x, inputs), Matrix(dz, outputs), dw);
}

template struct DenseLayer<float>;
template struct DenseLayer<double>;

}  // namespace oarlock

// Sums, products and extremes along axes. Long axes are folded in blocks, and then the blocks, so
// that sums stay accurate and no result depends on the number of threads. That takes scratch
// memory.
#pragma once

#include <cstdint>

#include "framework/base/dims.h"
#include "framework/device/context.h"

namespace oarlock {

enum class Fold : int64_t { kSum, kSumOfSquares, kSumOfSizes, kProduct, kMax, kMin };

// Folds x, seen as [outer, size, inner], into out [outer, inner]. An empty axis gives the identity,
// and NaN propagates. T is float, double, int32_t or int64_t; or bool, for kMax and kMin.
// Squares and sizes are for floats.
template <class T>
void FoldAxis(Context& context, Fold fold, const T* x, AxisView view, T* out);

// Folds the axes at which `kept`, of the same rank as `dims`, has size 1.
template <class T>
void FoldTo(Context& context, Fold fold, const T* x, const Dims& dims, const Dims& kept, T* out);

// out[j] = the sum over i of x[i, j]
template <class T>
void SumRows(Context& context, const T* x, int64_t rows, int64_t width, T* out) {
  FoldAxis(context, Fold::kSum, x, {1, rows, width}, out);
}

// Of n values, into *out.
template <class T>
void FoldAll(Context& context, Fold fold, const T* x, int64_t n, T* out) {
  FoldAxis(context, fold, x, {1, n, 1}, out);
}

}  // namespace oarlock

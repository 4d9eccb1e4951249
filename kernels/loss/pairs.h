// Losses that compare two tensors.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/device/body.h"
#include "kernels/math/scalar.h"

namespace oarlock {

// Quadratic within `delta` of 0, and linear beyond. Its slope is the gap, clamped.
template <class T>
OARLOCK_HD T Huber(T gap, T delta) {
  return std::abs(gap) <= delta ? gap * gap / 2 : delta * (std::abs(gap) - delta / 2);
}

enum class PairLoss : uint8_t { kHuber, kModifiedHuber, kRank, kMarginRank };

// kHuber has no label, and kModifiedHuber no b. `saved` is what the gradient reads, and may be
// null.
template <class T>
struct PairLossValue {
  PairLoss kind;
  T bound;  // delta, or the margin
  const T* a;
  const T* b;
  const T* labels;
  T* saved;
  T* losses;

  OARLOCK_HD void operator()(int64_t i) const {
    T kept = 0;
    if (kind == PairLoss::kHuber) {
      kept = b[i] - a[i];
      losses[i] = Huber(kept, bound);
    } else if (kind == PairLoss::kModifiedHuber) {
      kept = a[i] * (2 * labels[i] - 1);
      losses[i] = 2 * Huber<T>(scalar::Relu(1 - kept), 2);
    } else if (kind == PairLoss::kRank) {
      losses[i] = scalar::Softplus(a[i] - b[i]) - labels[i] * (a[i] - b[i]);
    } else {
      losses[i] = scalar::Relu(bound - labels[i] * (a[i] - b[i]));
      kept = losses[i] > 0 ? 1 : 0;
    }
    if (saved != nullptr) saved[i] = kept;
  }
};

template <class T>
struct PairLossSlope {
  PairLoss kind;
  T bound;
  const T* a;  // these two for kRank only
  const T* b;
  const T* labels;
  const T* saved;
  const T* dloss;
  T* da;  // either may be null
  T* db;

  OARLOCK_HD T Slope(int64_t i) const {
    switch (kind) {
      case PairLoss::kHuber: return -scalar::Clamp(saved[i], -bound, bound);
      case PairLoss::kModifiedHuber:
        return (2 - 4 * labels[i]) * scalar::Clamp<T>(1 - saved[i], 0, 2);
      case PairLoss::kRank: return scalar::Sigmoid(a[i] - b[i]) - labels[i];
      default: return -labels[i] * saved[i];
    }
  }
  OARLOCK_HD void operator()(int64_t i) const {
    const T grad = dloss[i] * Slope(i);
    if (da != nullptr) da[i] = grad;
    if (db != nullptr) db[i] = -grad;
  }
};

// scale * outside * Huber(inside * (x - y), delta), where null weights are 1.
template <class T>
struct GapMeasure {
  T scale, delta;
  const T* inside;
  const T* outside;

  OARLOCK_HD T Inside(int64_t i) const { return inside != nullptr ? inside[i] : 1; }
  OARLOCK_HD T Outside(int64_t i) const { return outside != nullptr ? scale * outside[i] : scale; }
};

// In these bodies `y_step` is 1, or 0 if y has one row for all of x.
template <class T>
struct RowGap : Summing<T> {
  int64_t columns, y_step;
  GapMeasure<T> measure;
  const T* x;
  const T* y;
  T* gaps;  // may be null
  T* losses;

  OARLOCK_HD int64_t Length(int64_t) const { return columns; }
  OARLOCK_HD T Load(int64_t row, int64_t j) const {
    const int64_t i = row * columns + j;
    const T gap = (x[i] - y[row * y_step * columns + j]) * measure.Inside(i);
    if (gaps != nullptr) gaps[i] = gap;
    return measure.Outside(i) * Huber(gap, measure.delta);
  }
  OARLOCK_HD void Store(int64_t row, T total) const { losses[row] = total; }
};

template <class T>
struct RowGapGrad {
  int64_t width;
  GapMeasure<T> measure;
  const T* gaps;
  const T* dloss;
  T* dx;  // either may be null; both have a row for each of x
  T* dy;

  OARLOCK_HD void operator()(int64_t row, int64_t j) const {
    const int64_t i = row * width + j;
    const T grad = dloss[row] * measure.Outside(i) * measure.Inside(i) *
                   scalar::Clamp(gaps[i], -measure.delta, measure.delta);
    if (dx != nullptr) dx[i] = grad;
    if (dy != nullptr) dy[i] = -grad;
  }
};

template <class T>
struct CosineSums {
  T xx = 0, yy = 0, xy = 0;

  OARLOCK_HD CosineSums operator+(const CosineSums& other) const {
    return {xx + other.xx, yy + other.yy, xy + other.xy};
  }
};

template <class T>
struct RowCosine : Summing<CosineSums<T>> {
  int64_t columns, y_step;
  const T* x;
  const T* y;
  T* x_norms;
  T* y_norms;
  T* cosines;

  OARLOCK_HD int64_t Length(int64_t) const { return columns; }
  OARLOCK_HD CosineSums<T> Load(int64_t row, int64_t j) const {
    const T a = x[row * columns + j];
    const T b = y[row * y_step * columns + j];
    return {a * a, b * b, a * b};
  }
  OARLOCK_HD void Store(int64_t row, CosineSums<T> sums) const {
    x_norms[row] = std::sqrt(sums.xx);
    if (row * y_step == row) y_norms[row] = std::sqrt(sums.yy);
    cosines[row] = sums.xy / (x_norms[row] * std::sqrt(sums.yy));
  }
};

// One side of a cosine.
template <class T>
struct NormedRows {
  int64_t step;
  const T* values;
  const T* norms;
};

// The gradient of `own`, with a row for each cosine.
template <class T>
struct RowCosineGrad {
  int64_t width;
  NormedRows<T> own, other;
  const T* cosines;
  const T* dcosines;
  T* grad;

  OARLOCK_HD void operator()(int64_t row, int64_t j) const {
    const T own_scale = 1 / own.norms[row * own.step];
    const T other_scale = 1 / other.norms[row * other.step];
    grad[row * width + j] = dcosines[row] * own_scale *
                            (other.values[row * other.step * width + j] * other_scale -
                             own.values[row * own.step * width + j] * own_scale * cosines[row]);
  }
};

}  // namespace oarlock

// Cross entropy of probabilities that are given, as rows of `width` classes.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/device/body.h"

namespace oarlock {

// -log(p), with Paddle's 1e20 in place of infinity.
template <class T>
OARLOCK_HD T Surprise(T p) {
  return p == 0 ? static_cast<T>(1e20) : -std::log(p);
}

template <class T>
struct HardCrossEntropy {
  int64_t classes;
  int64_t ignored;
  const T* x;
  const int64_t* labels;
  T* losses;
  T* matched;  // the probability of each label; may be null

  OARLOCK_HD void operator()(int64_t row) const {
    const bool counts = labels[row] != ignored;
    const T p = counts ? x[row * classes + labels[row]] : 0;
    losses[row] = counts ? Surprise(p) : 0;
    if (matched != nullptr) matched[row] = p;
  }
};

template <class T>
struct HardCrossEntropyGrad {
  int64_t width;
  int64_t ignored;
  const T* x;  // read if `matched` is null
  const T* matched;
  const int64_t* labels;
  const T* dloss;
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * width + column;
    const bool hit = labels[row] == column && column != ignored;
    dx[i] = hit ? -dloss[row] / (matched != nullptr ? matched[row] : x[i]) : 0;
  }
};

template <class T>
struct SoftCrossEntropy : Summing<T> {
  int64_t classes;
  const T* x;
  const T* labels;
  T* losses;

  OARLOCK_HD int64_t Length(int64_t) const { return classes; }
  OARLOCK_HD T Load(int64_t row, int64_t j) const {
    return labels[row * classes + j] * Surprise(x[row * classes + j]);
  }
  OARLOCK_HD void Store(int64_t row, T total) const { losses[row] = total; }
};

template <class T>
struct SoftCrossEntropyGrad {
  int64_t width;
  const T* x;
  const T* labels;
  const T* dloss;
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * width + column;
    dx[i] = labels[i] == 0 ? 0 : -dloss[row] * labels[i] / x[i];
  }
};

}  // namespace oarlock

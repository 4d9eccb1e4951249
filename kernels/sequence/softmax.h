// Softmax over each sequence of a vector.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/base/portable.h"

namespace oarlock {

// The steps before and after the exponential, which runs on all sequences at once.
template <class T>
struct LessLargestOfSequence {
  const int64_t* offsets;
  const T* x;
  T* out;

  OARLOCK_HD void operator()(int64_t sequence) const {
    const int64_t begin = offsets[sequence];
    const int64_t end = offsets[sequence + 1];
    T largest = -INFINITY;
    for (int64_t i = begin; i < end; ++i) largest = x[i] > largest ? x[i] : largest;
    for (int64_t i = begin; i < end; ++i) out[i] = x[i] - largest;
  }
};

template <class T>
struct OverSumOfSequence {
  const int64_t* offsets;
  T* values;

  OARLOCK_HD void operator()(int64_t sequence) const {
    const int64_t begin = offsets[sequence];
    const int64_t end = offsets[sequence + 1];
    double sum = 0;
    for (int64_t i = begin; i < end; ++i) sum += values[i];
    for (int64_t i = begin; i < end; ++i) values[i] /= static_cast<T>(sum);
  }
};

template <class T>
struct SoftmaxOfSequenceGrad {
  const int64_t* offsets;
  const T* out;
  const T* dout;
  T* dx;

  OARLOCK_HD void operator()(int64_t sequence) const {
    const int64_t begin = offsets[sequence];
    const int64_t end = offsets[sequence + 1];
    T dot = 0;
    for (int64_t i = begin; i < end; ++i) dot += out[i] * dout[i];
    for (int64_t i = begin; i < end; ++i) dx[i] = out[i] * (dout[i] - dot);
  }
};

}  // namespace oarlock

// A convolution of each column with the rows that follow in its sequence. The filter is
// [steps, width].
#pragma once

#include <cstdint>

#include "kernels/tensor/runs.h"

namespace oarlock {

// With `direction` -1 it looks back instead, which takes Out@GRAD to X@GRAD.
template <class T>
struct LookAhead {
  int64_t width;
  int64_t steps;
  int64_t direction;
  const int64_t* offsets;
  const int64_t* sequence_of;
  const T* x;
  const T* filter;
  T* out;

  OARLOCK_HD void Run(int64_t row, int64_t first, int64_t last) const {
    const int64_t sequence = sequence_of[row];
    const int64_t reach = direction > 0 ? offsets[sequence + 1] - row : row + 1 - offsets[sequence];
    T* to = out + row * width;
    for (int64_t i = first; i < last; ++i) to[i] = 0;
    for (int64_t step = 0; step < steps && step < reach; ++step) {
      OARLOCK_INDEPENDENT
      for (int64_t i = first; i < last; ++i)
        to[i] += x[(row + direction * step) * width + i] * filter[step * width + i];
    }
  }
};

// The filter's gradient from each band of rows, as [bands, steps, width].
template <class T>
struct LookAheadFilterGrad {
  static constexpr int64_t kBandRows = 64;

  int64_t width;
  int64_t steps;
  int64_t rows;
  const int64_t* offsets;
  const int64_t* sequence_of;
  const T* x;
  const T* dout;
  T* sums;

  OARLOCK_HD void Run(int64_t item, int64_t first, int64_t last) const {
    const int64_t step = item % steps;
    const int64_t begin = item / steps * kBandRows;
    T* to = sums + item * width;
    for (int64_t i = first; i < last; ++i) to[i] = 0;
    for (int64_t row = begin; row < rows && row < begin + kBandRows; ++row) {
      if (row + step >= offsets[sequence_of[row] + 1]) continue;
      OARLOCK_INDEPENDENT
      for (int64_t i = first; i < last; ++i)
        to[i] += x[(row + step) * width + i] * dout[row * width + i];
    }
  }
};

}  // namespace oarlock

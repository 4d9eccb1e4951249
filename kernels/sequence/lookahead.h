// A convolution of each column with the rows that follow in its sequence. The filter is
// [steps, width].
#pragma once

#include <cstdint>

#include "framework/device/body.h"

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

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t sequence = sequence_of[row];
    const int64_t reach = direction > 0 ? offsets[sequence + 1] - row : row + 1 - offsets[sequence];
    T sum = 0;
    for (int64_t step = 0; step < steps && step < reach; ++step) {
      sum += x[(row + direction * step) * width + column] * filter[step * width + column];
    }
    out[row * width + column] = sum;
  }
};

template <class T>
struct LookAheadFilterGrad : Summing<T> {
  int64_t columns;
  int64_t rows;
  const int64_t* offsets;
  const int64_t* sequence_of;
  const T* x;
  const T* dout;
  T* dfilter;

  OARLOCK_HD int64_t Length(int64_t) const { return rows; }
  OARLOCK_HD T Load(int64_t i, int64_t row) const {
    const bool inside = row + i / columns < offsets[sequence_of[row] + 1];
    return inside ? x[row * columns + i] * dout[row * columns + i % columns] : 0;
  }
  OARLOCK_HD void Store(int64_t i, T total) const { dfilter[i] = total; }
};

}  // namespace oarlock

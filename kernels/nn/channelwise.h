// The bodies of prelu, maxout, lrn and norm, which see their input as [outer, size, inner].
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/base/dims.h"
#include "kernels/tensor/runs.h"

namespace oarlock {

// out = factor * (x > 0 ? 1 : slope): prelu itself if `factor` is x, and its gradient if that is
// dy. There is a slope for each column, or else the rows take the `slopes` in turn.
template <class T, bool kByColumn>
struct SlopeBelowZero {
  int64_t width;
  int64_t slopes;
  const T* slope;
  const T* x;
  const T* factor;
  T* out;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * width + column;
    const T below = slope[kByColumn ? column : row % slopes];
    out[i] = factor[i] * (x[i] > 0 ? 1 : below);
  }
};

template <class T>
struct SlopeGradTerms {
  const T* x;
  const T* dy;
  T* terms;

  OARLOCK_HD void operator()(int64_t i) const { terms[i] = dy[i] * (x[i] > 0 ? 0 : x[i]); }
};

// The first of the largest takes the gradient.
template <class T>
struct MaxoutGrad {
  int64_t width;
  int64_t size;
  const T* x;
  const T* y;
  const T* dy;
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    bool taken = false;
    for (int64_t j = 0; j < size; ++j) {
      const int64_t i = (row * size + j) * width + column;
      const bool takes = !taken && x[i] == y[row * width + column];
      dx[i] = takes ? dy[row * width + column] : 0;
      taken |= takes;
    }
  }
};

// out = start + scale * the sum of x over the channels within `reach`. A row is one outer position.
template <class T>
struct SumNearChannels {
  int64_t width;
  int64_t inner;
  int64_t reach;
  T start, scale;
  const T* x;
  T* out;

  OARLOCK_HD void Run(int64_t row, int64_t first, int64_t last) const {
    T* to = out + row * width;
    for (int64_t i = first; i < last; ++i) to[i] = start;
    for (int64_t shift = -reach * inner; shift <= reach * inner; shift += inner) {
      const int64_t end = std::min(last, width - shift);
      OARLOCK_INDEPENDENT
      for (int64_t i = std::max(first, -shift); i < end; ++i)
        to[i] += scale * x[row * width + i + shift];
    }
  }
};

template <class T>
struct RootPlusEpsilon {
  T epsilon;
  T* values;

  OARLOCK_HD void operator()(int64_t i) const { values[i] = std::sqrt(values[i] + epsilon); }
};

template <class T>
struct LengthGradTerms {
  const T* x;
  const T* dy;
  T* terms;

  OARLOCK_HD void operator()(int64_t i) const { terms[i] = x[i] * dy[i]; }
};

// Rows are the outer positions. With `dots`, the sums of x * dy, it is the gradient.
template <class T>
struct DivideByLength {
  int64_t width;
  int64_t inner;
  const T* x;
  const T* length;
  const T* dy;
  const T* dots;
  T* out;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t line = inner == 1 ? row : row * inner + column % inner;
    const int64_t i = row * width + column;
    out[i] = (dots == nullptr ? x[i] : dy[i] - x[i] * dots[line] / (length[line] * length[line])) /
             length[line];
  }
};

}  // namespace oarlock

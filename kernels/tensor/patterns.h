// Bodies whose results follow from positions.
#pragma once

#include <cstdint>
#include <type_traits>

#include "framework/base/portable.h"
#include "kernels/math/integers.h"

namespace oarlock {

template <class T>
struct CountFrom {
  T start;
  T step;
  T* out;

  OARLOCK_HD void operator()(int64_t i) const {
    if constexpr (std::is_integral_v<T>) {
      out[i] = WrappingAdd(start, WrappingMul(i, step));
    } else {
      out[i] = start + static_cast<T>(i) * step;
    }
  }
};

// Zeroes what is off one side of a diagonal, in each matrix of a batch.
template <class T>
struct KeepTriangle {
  int64_t width;
  int64_t height;
  int64_t diagonal;
  bool lower;
  const T* x;
  T* out;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t offset = column - row % height;
    const bool keep = lower ? offset <= diagonal : offset >= diagonal;
    out[row * width + column] = keep ? x[row * width + column] : 0;
  }
};

}  // namespace oarlock

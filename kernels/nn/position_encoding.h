#pragma once

#include <cmath>
#include <cstdint>

#include "framework/base/portable.h"

namespace oarlock {

// out = alpha * x + beta * wave. The first half of a row gets sines, and the second cosines.
template <class T>
struct AddPositionWaves {
  int64_t width;
  int64_t length;  // of every sequence, if `offsets` is null
  const int64_t* offsets;
  const int64_t* sequence_of;
  T alpha, beta;
  const T* x;
  T* out;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * width + column;
    out[i] = alpha * x[i];
    if (beta == 0) return;
    const int64_t half = width / 2;
    const auto position =
        static_cast<double>(offsets != nullptr ? row - offsets[sequence_of[row]] : row % length);
    const double angle =
        position / std::pow(10000.0, half > 1 ? static_cast<double>(column % half) /
                                                    static_cast<double>(half - 1)
                                              : 1.0);
    out[i] += beta * static_cast<T>(column < half ? std::sin(angle) : std::cos(angle));
  }
};

}  // namespace oarlock

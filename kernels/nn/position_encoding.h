#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/tensor/runs.h"

namespace oarlock {

// A row for each position: sines in its first half, and cosines in its second.
template <class T>
struct PositionWaves {
  int64_t width;  // half a row
  T scale;
  T* waves;

  OARLOCK_HD void operator()(int64_t position, int64_t column) const {
    const double share =
        width > 1 ? static_cast<double>(column) / static_cast<double>(width - 1) : 1.0;
    const double angle = static_cast<double>(position) / std::pow(10000.0, share);
    waves[2 * position * width + column] = scale * static_cast<T>(std::sin(angle));
    waves[(2 * position + 1) * width + column] = scale * static_cast<T>(std::cos(angle));
  }
};

// out = alpha * x + the waves of each row's position.
template <class T>
struct AddPositionWaves {
  int64_t width;
  int64_t length;  // of every sequence, if `offsets` is null
  const int64_t* offsets;
  const int64_t* sequence_of;
  T alpha;
  const T* waves;
  const T* x;
  T* out;

  OARLOCK_HD void Run(int64_t row, int64_t first, int64_t last) const {
    const int64_t position = offsets != nullptr ? row - offsets[sequence_of[row]] : row % length;
    OARLOCK_INDEPENDENT
    for (int64_t i = first; i < last; ++i)
      out[row * width + i] = alpha * x[row * width + i] + waves[position * width + i];
  }
};

}  // namespace oarlock

// Extends one axis with its own values. The rows of these bodies are [outer, position].
#pragma once

#include <cstdint>

#include "framework/device/body.h"

namespace oarlock {

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kCircular };

// A reflection is shorter than the axis, which is not empty.
struct PaddedAxis {
  int64_t width;
  PadMode mode;
  int64_t size, before, after;

  OARLOCK_HD int64_t padded() const { return before + size + after; }
};

template <class T>
struct PadAxis : PaddedAxis {
  const T* x;
  T* y;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    int64_t at = row % padded() - before;
    if (at < 0)
      at = mode == PadMode::kReflect ? -at : mode == PadMode::kEdge ? 0 : (at % size + size) % size;
    if (at >= size)
      at = mode == PadMode::kReflect ? 2 * (size - 1) - at
           : mode == PadMode::kEdge  ? size - 1
                                     : at % size;
    y[row * width + column] = x[(row / padded() * size + at) * width + column];
  }
};

template <class T>
struct PadAxisGrad : PaddedAxis {
  const T* dy;
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t at = row % size;
    const auto get = [&](int64_t position) {
      return dy[(row / size * padded() + before + position) * width + column];
    };
    T total = get(at);
    if (mode == PadMode::kReflect) {
      if (at > 0 && at <= before) total += get(-at);
      if (at < size - 1 && size - 1 - at <= after) total += get(2 * (size - 1) - at);
    } else {
      const bool wraps = mode == PadMode::kCircular;
      const int64_t step = wraps ? size : 1;
      for (int64_t j = at - step; (wraps || at == 0) && j >= -before; j -= step) total += get(j);
      for (int64_t j = at + step; (wraps || at == size - 1) && j < size + after; j += step)
        total += get(j);
    }
    dx[row * width + column] = total;
  }
};

}  // namespace oarlock

#pragma once
#include "framework/device/body.h"

// One column of one sequence. The gradient is the same sum, taken from the end.
template <class T>
struct Decay {
  int64_t width;
  const int64_t* offsets;
  T rate;
  bool backwards;
  const T* x;
  T* out;

  OARLOCK_HD void operator()(int64_t sequence, int64_t column) const {
    const int64_t begin = offsets[sequence], end = offsets[sequence + 1];
    T sum = 0;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t at = (backwards ? begin + end - 1 - i : i) * width + column;
      out[at] = sum = x[at] + rate * sum;
    }
  }
};

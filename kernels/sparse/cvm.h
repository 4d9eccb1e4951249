// An embedding's leading columns count its shows and clicks. These bodies turn the counts into
// features or leave them out, and send back increments in place of their gradients.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/base/portable.h"

namespace oarlock {

// Columns from `skipped` on, into rows that are `out_stride` apart.
template <class T>
struct CvmColumns {
  int64_t width;  // of the result
  int64_t skipped;
  int64_t out_stride;
  const T* x;
  T* out;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    out[row * out_stride + column] = x[row * (skipped + width) + skipped + column];
  }
};

// In place: shows and clicks become log shows and the log click rate.
template <class T>
struct CvmLogs {
  int64_t stride;
  T* values;

  OARLOCK_HD void operator()(int64_t row) const {
    T* counts = values + row * stride;
    counts[0] = std::log(counts[0] + 1);
    counts[1] = std::log(counts[1] + 1) - counts[0];
  }
};

template <class T>
struct CvmColumnsGrad {
  int64_t width;  // of X
  int64_t counts;
  int64_t skipped;
  int64_t dout_stride;
  const int64_t* instance_of;  // for each row; null if each row is an instance
  const T* increments;         // [instances, counts]
  const T* dout;
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    dx[row * width + column] =
        column < counts
            ? increments[(instance_of != nullptr ? instance_of[row] : row) * counts + column]
            : dout[row * dout_stride + column - skipped];
  }
};

}  // namespace oarlock

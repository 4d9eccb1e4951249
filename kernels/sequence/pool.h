// Folds each sequence of a [rows, width] matrix into one row.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/base/portable.h"
#include "kernels/sequence/segments.h"

namespace oarlock {

enum class Pooling : uint8_t { kSum, kAverage, kSqrt, kMax, kMin, kFirst, kLast };

// The first three add up the rows; the rest pick one.
OARLOCK_HD inline bool Adds(Pooling pooling) { return pooling <= Pooling::kSqrt; }

// What a sum over `length` rows is multiplied by.
template <class T>
OARLOCK_HD T PoolingScale(Pooling pooling, int64_t length) {
  if (pooling == Pooling::kSum) return 1;
  return 1 / (pooling == Pooling::kAverage ? static_cast<T>(length)
                                           : std::sqrt(static_cast<T>(length)));
}

template <class T>
struct PoolSequences {
  Pooling pooling;
  int64_t width;
  const int64_t* offsets;
  T pad;
  const T* x;
  T* out;
  int32_t* picked;  // the row that each value came from, or -1; may be null

  OARLOCK_HD void operator()(int64_t sequence, int64_t column) const {
    const int64_t begin = offsets[sequence];
    const int64_t end = offsets[sequence + 1];
    const auto at = [&](int64_t row) { return x[row * width + column]; };
    int64_t best = -1;
    T value = pad;
    if (begin < end && Adds(pooling)) {
      value = 0;
      for (int64_t row = begin; row < end; ++row) value += at(row);
      value *= PoolingScale<T>(pooling, end - begin);
    } else if (begin < end) {
      best = pooling == Pooling::kLast ? end - 1 : begin;
      for (int64_t row = begin + 1; pooling <= Pooling::kMin && row < end; ++row) {
        const bool better = pooling == Pooling::kMax ? at(row) > at(best) : at(row) < at(best);
        if (better || std::isnan(at(row))) best = row;
      }
      value = at(best);
    }
    out[sequence * width + column] = value;
    if (picked != nullptr) picked[sequence * width + column] = static_cast<int32_t>(best);
  }
};

template <class T>
struct PoolSequencesGrad {
  Pooling pooling;
  int64_t width;
  const int64_t* offsets;
  const int64_t* sequence_of;  // for each row
  const int32_t* picked;       // for kMax and kMin
  const T* dout;
  T* dx;

  // The row that a pooling that picks took its value from.
  OARLOCK_HD int64_t Source(int64_t sequence, int64_t column) const {
    if (pooling == Pooling::kFirst) return offsets[sequence];
    return pooling == Pooling::kLast ? offsets[sequence + 1] - 1
                                     : picked[sequence * width + column];
  }
  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t sequence = sequence_of[row];
    const int64_t begin = offsets[sequence];
    const int64_t end = offsets[sequence + 1];
    const T grad = dout[sequence * width + column];
    if (Adds(pooling)) {
      dx[row * width + column] = grad * PoolingScale<T>(pooling, end - begin);
      return;
    }
    dx[row * width + column] = row == Source(sequence, column) ? grad : 0;
  }
};

}  // namespace oarlock

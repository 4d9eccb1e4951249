// Sequences of ids, and their lengths.
#pragma once

#include <cstdint>

#include "framework/base/dtype.h"

namespace oarlock {

template <class T>
struct EnumerateWindows {
  int64_t width;
  const int64_t* offsets;
  const int64_t* sequence_of;
  T pad;
  const T* ids;
  T* windows;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    windows[row * width + column] =
        row + column < offsets[sequence_of[row] + 1] ? ids[row + column] : pad;
  }
};

struct MaskLengths {
  int64_t width;
  const int64_t* lengths;
  DataType dtype;
  void* mask;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    VisitType(dtype, [&](auto zero) {
      using T = decltype(zero);
      static_cast<T*>(mask)[row * width + column] =
          static_cast<T>(column < lengths[row] ? 1.0F : 0.0F);
    });
  }
};

template <class T>
struct ScatterSequence {
  int64_t columns;
  const int64_t* offsets;
  const int64_t* ids;
  const T* updates;
  T* out;

  OARLOCK_HD void operator()(int64_t sequence) const {
    for (int64_t i = offsets[sequence]; i < offsets[sequence + 1]; ++i)
      out[sequence * columns + ids[i]] += updates[i];
  }
};

template <class T>
struct ScatterSequenceGrad {
  int64_t columns;
  const int64_t* offsets;
  const int64_t* ids;
  const T* dout;
  T* dupdates;

  OARLOCK_HD void operator()(int64_t sequence) const {
    for (int64_t i = offsets[sequence]; i < offsets[sequence + 1]; ++i)
      dupdates[i] = dout[sequence * columns + ids[i]];
  }
};

// Follows each beam's parents back from the last step. Both inputs are [steps, batch, beams].
template <class T>
struct TraceBeams {
  int64_t steps;
  int64_t step_size;  // batch * beams
  int64_t beams;
  const T* ids;
  const int64_t* parents;
  T* out;

  OARLOCK_HD void operator()(int64_t i) const {
    int64_t source = i;
    for (int64_t step = steps - 1; step >= 0; --step) {
      out[step * step_size + i] = ids[step * step_size + source];
      source = i - i % beams + parents[step * step_size + source];
    }
  }
};

}  // namespace oarlock

// Checks probabilities before a kernel uses them.
#pragma once

#include <cstdint>

#include "framework/device/body.h"

namespace oarlock {

// The first of `count` values, `step` apart, that is not in [0, 1]; or `count`.
template <class T>
struct FindNonProbability {
  using Value = int64_t;
  const T* values;
  int64_t step;
  int64_t count;
  int64_t* first;

  OARLOCK_HD Value Identity() const { return count; }
  OARLOCK_HD Value Combine(Value a, Value b) const { return a < b ? a : b; }
  OARLOCK_HD int64_t Length(int64_t) const { return count; }
  OARLOCK_HD Value Load(int64_t, int64_t i) const {
    return values[i * step] >= 0 && values[i * step] <= 1 ? count : i;
  }
  OARLOCK_HD void Store(int64_t, Value position) const { *first = position; }
};

}  // namespace oarlock

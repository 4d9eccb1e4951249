// Bodies whose results are booleans.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/math/scalar.h"

namespace oarlock {

// The outcomes for which a comparison holds.
inline constexpr int64_t kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8;

// An item for ForEachIn.
template <class T>
struct CompareItem {
  int64_t outcomes;
  const T* x;
  const T* y;
  bool* out;

  OARLOCK_HD void operator()(int64_t i, int64_t at_x, int64_t at_y) const {
    const T a = x[at_x];
    const T b = y[at_y];
    int64_t outcome = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
    if constexpr (std::is_floating_point_v<T>) {
      if (outcome == 0) outcome = kUnordered;
      // Paddle's equal and not_equal, unlike its other comparisons, allow this difference.
      const bool symmetric = ((outcomes & kLess) == 0) == ((outcomes & kGreater) == 0);
      if (symmetric && scalar::Abs(a - b) < static_cast<T>(1e-8)) outcome = kEqual;
    }
    out[i] = (outcomes & outcome) != 0;
  }
};

// An item for ForEachIn. Bit x + y of the table is the result.
struct LogicItem {
  int64_t table;
  const bool* x;
  const bool* y;
  bool* out;

  OARLOCK_HD void operator()(int64_t i, int64_t at_x, int64_t at_y) const {
    out[i] = (table >> (static_cast<int>(x[at_x]) + static_cast<int>(y[at_y])) & 1) != 0;
  }
};

enum class NumberClass : int64_t { kFinite, kInfinite, kNaN };

template <class T>
struct ClassifyNumbers {
  NumberClass wanted;
  const T* x;
  bool* out;

  OARLOCK_HD void operator()(int64_t i) const {
    const NumberClass found = scalar::IsNaN(x[i])       ? NumberClass::kNaN
                              : scalar::IsNaN(x[i] * 0) ? NumberClass::kInfinite
                                                        : NumberClass::kFinite;
    out[i] = found == wanted;
  }
};

}  // namespace oarlock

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
    const auto wanted = static_cast<int>(outcomes);
    int outcome = int{a < b} | int{a == b} << 1 | int{a > b} << 2;
    if constexpr (std::is_floating_point_v<T>) {
      // Paddle's equal and not_equal, unlike its other comparisons, allow this difference.
      const T slack =
          ((wanted & kLess) == 0) == ((wanted & kGreater) == 0) ? static_cast<T>(1e-8) : 0;
      outcome |= int{outcome == 0} << 3;
      outcome = scalar::Abs(a - b) < slack ? int{kEqual} : outcome;
    }
    out[i] = (wanted & outcome) != 0;
  }
};

// An item for ForEachIn. Bit x + y of the table is the result.
struct LogicItem {
  int64_t table;
  const bool* x;
  const bool* y;
  bool* out;

  OARLOCK_HD void operator()(int64_t i, int64_t at_x, int64_t at_y) const {
    // As bytes, since GCC does not put loads of bool on vectors.
    const uint8_t a = reinterpret_cast<const uint8_t*>(x)[at_x];
    const uint8_t b = reinterpret_cast<const uint8_t*>(y)[at_y];
    const auto bit = [&](int at) { return static_cast<uint8_t>(table >> at & 1); };
    reinterpret_cast<uint8_t*>(out)[i] =
        (bit(0) & ~(a | b)) | (bit(1) & (a ^ b)) | (bit(2) & a & b);
  }
};

enum class NumberClass : int64_t { kFinite, kInfinite, kNaN };

template <class T>
struct ClassifyNumbers {
  NumberClass wanted;
  const T* x;
  bool* out;

  OARLOCK_HD void operator()(int64_t i) const {
    const int found = int{scalar::IsNaN(x[i] * 0)} + int{scalar::IsNaN(x[i])};
    out[i] = found == static_cast<int>(wanted);
  }
};

}  // namespace oarlock

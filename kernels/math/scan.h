#pragma once

#include <cstdint>
#include <type_traits>

#include "framework/base/dims.h"
#include "kernels/math/integers.h"

namespace oarlock {

// Running sums along the middle axis. An item takes kLines neighbouring lines, so that it reads
// whole cache lines.
template <class T>
struct RunningSum {
  static constexpr int64_t kLines = 16;

  int64_t width;  // items for each outer position
  AxisView view;
  const T* x;
  T* out;
  bool exclusive;
  bool reverse;

  OARLOCK_HD void operator()(int64_t outer, int64_t group) const {
    const int64_t left = view.inner - group * kLines;
    if (left == 1) return Run(outer, group, 1);
    Run(outer, group, left < kLines ? left : kLines);
  }

  OARLOCK_HD void Run(int64_t outer, int64_t group, int64_t lines) const {
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    Total totals[kLines] = {};
    for (int64_t step = 0; step < view.size; ++step) {
      const int64_t at =
          (outer * view.size + (reverse ? view.size - 1 - step : step)) * view.inner +
          group * kLines;
      for (int64_t i = 0; i < lines; ++i) {
        const Total before = totals[i];
        totals[i] += static_cast<Total>(x[at + i]);
        out[at + i] = static_cast<T>(exclusive ? before : totals[i]);
      }
    }
  }
};

}  // namespace oarlock

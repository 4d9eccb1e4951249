// The portable softmax. A line is the values along the axis at one outer and inner position.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/base/dims.h"
#include "framework/device/body.h"

namespace oarlock {

inline constexpr float kLowestLogit = -64;

struct Lines : AxisView {
  OARLOCK_HD int64_t count() const { return outer * inner; }
  OARLOCK_HD int64_t Index(int64_t line, int64_t j) const {
    return inner == 1 ? line * size + j : (line / inner * size + j) * inner + line % inner;
  }
  OARLOCK_HD int64_t LineOf(int64_t i) const {
    return inner == 1 ? i / size : i / (size * inner) * inner + i % inner;
  }
};

template <class T>
OARLOCK_HD T ShiftedLogit(T logit, T largest) {
  return logit - largest < kLowestLogit ? T{kLowestLogit} : logit - largest;
}

template <class T>
struct LineMax {
  using Value = T;
  Lines lines;
  const T* x;
  T* largest;

  OARLOCK_HD T Identity() const { return -INFINITY; }
  OARLOCK_HD T Combine(T a, T b) const { return a > b ? a : b; }
  OARLOCK_HD int64_t Length(int64_t) const { return lines.size; }
  OARLOCK_HD T Load(int64_t line, int64_t j) const { return x[lines.Index(line, j)]; }
  OARLOCK_HD void Store(int64_t line, T total) const { largest[line] = total; }
};

template <class T>
struct LineWeight : Summing<T> {
  Lines lines;
  const T* x;
  const T* largest;
  T* weight;

  OARLOCK_HD int64_t Length(int64_t) const { return lines.size; }
  OARLOCK_HD T Load(int64_t line, int64_t j) const {
    return std::exp(ShiftedLogit(x[lines.Index(line, j)], largest[line]));
  }
  OARLOCK_HD void Store(int64_t line, T total) const { weight[line] = total; }
};

template <class T>
struct SoftmaxShares {
  Lines lines;
  bool log;
  const T* x;
  const T* largest;
  const T* weight;
  T* y;

  OARLOCK_HD void operator()(int64_t i) const {
    const int64_t line = lines.LineOf(i);
    const T shifted = ShiftedLogit(x[i], largest[line]);
    y[i] = log ? shifted - std::log(weight[line]) : std::exp(shifted) / weight[line];
  }
};

template <class T>
struct SoftmaxGradTotal : Summing<T> {
  Lines lines;
  bool log;
  const T* y;
  const T* dy;
  T* totals;

  OARLOCK_HD int64_t Length(int64_t) const { return lines.size; }
  OARLOCK_HD T Load(int64_t line, int64_t j) const {
    const int64_t i = lines.Index(line, j);
    return log ? dy[i] : dy[i] * y[i];
  }
  OARLOCK_HD void Store(int64_t line, T total) const { totals[line] = total; }
};

template <class T>
struct SoftmaxSharesGrad {
  Lines lines;
  bool log;
  const T* y;
  const T* dy;
  const T* totals;
  T* dx;

  OARLOCK_HD void operator()(int64_t i) const {
    const T total = totals[lines.LineOf(i)];
    dx[i] = log ? dy[i] - std::exp(y[i]) * total : y[i] * (dy[i] - total);
  }
};

// The same on the CPU's vector units.
void SoftmaxSimd(AxisView shape, bool log, const float* x, float* y);
void SoftmaxGradSimd(AxisView shape, bool log, const float* y, const float* dy, float* dx);

}  // namespace oarlock

// The vocabulary of formulas, on one number. kernels/simd/lanes-inl.h has the same words for a
// vector, so a formula that is written with them serves the CPU, CUDA and every Highway target.
#pragma once

#include <cmath>
#include <cstdint>

#include "framework/base/portable.h"

// Marks a formula. Vectors must not cross a call that was compiled for another target.
#define OARLOCK_FORMULA OARLOCK_HD inline __attribute__((always_inline))

namespace oarlock::scalar {

// clang-format off
template <class T> OARLOCK_HD T Select(bool condition, T yes, T no) { return condition ? yes : no; }
template <class T> OARLOCK_HD bool IsNaN(T x) { return x != x; }  // NOLINT(misc-redundant-expression)
template <class T> OARLOCK_HD T Abs(T x) { return std::fabs(x); }
template <class T> OARLOCK_HD T CopySign(T size, T sign) { return std::copysign(size, sign); }
template <class T> OARLOCK_HD T Floor(T x) { return std::floor(x); }
template <class T> OARLOCK_HD T Ceil(T x) { return std::ceil(x); }
template <class T> OARLOCK_HD T Trunc(T x) { return std::trunc(x); }
template <class T> OARLOCK_HD T Sqrt(T x) { return std::sqrt(x); }
template <class T> OARLOCK_HD T Exp(T x) { return std::exp(x); }
template <class T> OARLOCK_HD T Expm1(T x) { return std::expm1(x); }
template <class T> OARLOCK_HD T Log(T x) { return std::log(x); }
template <class T> OARLOCK_HD T Log1p(T x) { return std::log1p(x); }
template <class T> OARLOCK_HD T Log2(T x) { return std::log2(x); }
template <class T> OARLOCK_HD T Log10(T x) { return std::log10(x); }
template <class T> OARLOCK_HD T Pow(T x, T y) { return std::pow(x, y); }
template <class T> OARLOCK_HD T Fmod(T x, T y) { return std::fmod(x, y); }
template <class T> OARLOCK_HD T Sin(T x) { return std::sin(x); }
template <class T> OARLOCK_HD T Cos(T x) { return std::cos(x); }
template <class T> OARLOCK_HD T Asin(T x) { return std::asin(x); }
template <class T> OARLOCK_HD T Acos(T x) { return std::acos(x); }
template <class T> OARLOCK_HD T Atan(T x) { return std::atan(x); }
template <class T> OARLOCK_HD T Sinh(T x) { return std::sinh(x); }
template <class T> OARLOCK_HD T Cosh(T x) { return std::cosh(x); }
template <class T> OARLOCK_HD T Tanh(T x) { return std::tanh(x); }
template <class T> OARLOCK_HD T Erf(T x) { return std::erf(x); }
// clang-format on

// One position in parallel arrays: what a Chunk is to vectors.
struct At {
  int64_t index;

  template <class T>
  OARLOCK_HD T Load(const T* from) const {
    return from[index];
  }
  template <class T>
  OARLOCK_HD void Store(T* to, T value) const {
    to[index] = value;
  }
};

#include "kernels/math/functions.inc"

}  // namespace oarlock::scalar

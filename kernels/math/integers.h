// Integer arithmetic that is defined for all operands, and the same on every place.
#pragma once

#include <cstdint>
#include <type_traits>

#include "framework/base/portable.h"

namespace oarlock {

template <class T>
OARLOCK_HD T WrappingAdd(T x, T y) {
  return static_cast<T>(static_cast<uint64_t>(x) + static_cast<uint64_t>(y));
}

template <class T>
OARLOCK_HD T WrappingSub(T x, T y) {
  return static_cast<T>(static_cast<uint64_t>(x) - static_cast<uint64_t>(y));
}

template <class T>
OARLOCK_HD T WrappingMul(T x, T y) {
  return static_cast<T>(static_cast<uint64_t>(x) * static_cast<uint64_t>(y));
}

// For int32_t and int64_t.
template <class T>
inline constexpr T kLargestInteger = static_cast<T>(~std::make_unsigned_t<T>{0} >> 1);

// Towards zero, and then to the nearest value of T. NaN gives 0.
template <class T, class Real>
OARLOCK_HD T Saturated(Real x) {
  constexpr Real kLimit = static_cast<Real>(std::make_unsigned_t<T>{1} << (8 * sizeof(T) - 1));
  if (x > -kLimit && x < kLimit) return static_cast<T>(x);
  return x > 0 ? kLargestInteger<T> : x < 0 ? -kLargestInteger<T> - 1 : 0;
}

// The next three need y != 0.
template <class T>
OARLOCK_HD T TruncatedDiv(T x, T y) {
  return y == -1 ? WrappingSub(T{0}, x) : x / y;
}

// The remainder that has the sign of y.
template <class T>
OARLOCK_HD T FlooredMod(T x, T y) {
  const T rest = y == -1 ? 0 : x % y;
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

template <class T>
OARLOCK_HD T FlooredDiv(T x, T y) {
  const T quotient = TruncatedDiv(x, y);
  return WrappingMul(quotient, y) != x && (x < 0) != (y < 0) ? quotient - 1 : quotient;
}

// A fraction gives 0.
template <class T>
OARLOCK_HD T IntegerPow(T x, T y) {
  if (y < 0) return x == 1 || x == -1 ? (y % 2 == 0 ? 1 : x) : 0;
  T power = 1;
  for (; y > 0; y /= 2) {
    if (y % 2 != 0) power = WrappingMul(power, x);
    x = WrappingMul(x, x);
  }
  return power;
}

}  // namespace oarlock

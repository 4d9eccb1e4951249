// The table of activations on single numbers, for portable bodies.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/math/activation.h"
#include "kernels/math/integers.h"
#include "kernels/math/scalar.h"

namespace oarlock {
namespace scalar {

#include "kernels/math/activation_terms.inc"

template <class V>
OARLOCK_HD V Activated(const Activation& f, V x) {
  const auto a = static_cast<V>(f.a);
  const auto b = static_cast<V>(f.b);
  const auto c = static_cast<V>(f.c);
  switch (f.kind) {
    // NOLINTBEGIN(bugprone-branch-clone)
#define OARLOCK_ACTIVATION(Name, name, saved, value, gradient) \
  case Activation::k##Name: return value;
#include "kernels/math/activation_table.inc"
    // NOLINTEND(bugprone-branch-clone)
  }
  return x;
}

template <class V>
OARLOCK_HD V ActivatedGrad(const Activation& f, V x, V y, V dy) {
  const auto a = static_cast<V>(f.a);
  const auto b = static_cast<V>(f.b);
  const auto c = static_cast<V>(f.c);
  switch (f.kind) {
    // NOLINTBEGIN(bugprone-branch-clone)
#define OARLOCK_ACTIVATION(Name, name, saved, value, gradient) \
  case Activation::k##Name: return gradient;
#include "kernels/math/activation_table.inc"
    // NOLINTEND(bugprone-branch-clone)
  }
  return dy;
}

// As in Paddle, the parameters become integers first.
template <class T>
OARLOCK_HD T ActivatedInteger(const Activation& f, T x) {
  const T a = Saturated<T>(f.a);
  const T b = Saturated<T>(f.b);
  switch (f.kind) {
    case Activation::kScale:
      return WrappingAdd(WrappingMul(WrappingAdd(x, Saturated<T>(f.c)), a), b);
    case Activation::kClip: return Clamp(x, a, b);
    case Activation::kAbs: return x < 0 ? WrappingSub(T{0}, x) : x;
    case Activation::kSign: return Sign(x);
    case Activation::kSquare: return WrappingMul(x, x);
    case Activation::kPow: return IntegerPow(x, a);
    default: return x;
  }
}

}  // namespace scalar

template <class T>
struct ApplyActivation {
  Activation activation;
  const T* x;
  T* y;

  OARLOCK_HD void operator()(int64_t i) const {
    if constexpr (std::is_integral_v<T>) {
      y[i] = scalar::ActivatedInteger(activation, x[i]);
    } else {
      y[i] = scalar::Activated(activation, x[i]);
    }
  }
};

template <class T>
struct ApplyActivationGrad {
  Activation activation;
  const T* saved;  // x or y, whichever the formula reads
  const T* dy;
  T* dx;

  OARLOCK_HD void operator()(int64_t i) const {
    dx[i] = scalar::ActivatedGrad(activation, saved[i], saved[i], dy[i]);
  }
};

}  // namespace oarlock

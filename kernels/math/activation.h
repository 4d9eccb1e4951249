// Unary functions and their gradients. The formulas are in activation_table.inc.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "framework/device/context.h"

namespace oarlock {

struct Activation {
  enum Kind : int64_t {
#define OARLOCK_ACTIVATION(Name, ...) k##Name,
#include "kernels/math/activation_table.inc"
  };
  // What a gradient reads besides dy.
  enum Saved : uint8_t { kNeither, kX, kY };

  Kind kind = kIdentity;
  double a = 0;
  double b = 0;
  double c = 0;

  // x * factor + bias
  static Activation Scale(double factor, double bias = 0) { return {kScale, factor, bias}; }
};

Activation::Saved SavedFor(Activation activation);
inline bool GradientNeedsX(Activation activation) { return SavedFor(activation) == Activation::kX; }

// By Paddle's name, with Paddle's default parameters. "" and "linear" name the identity.
std::optional<Activation> FindActivation(std::string_view name);

// y = f(x). T is float or double; also int32_t or int64_t for scale, clip, abs, sign, square and
// pow. Both functions may work in place, and may be called on a tile from inside parallel work.
template <class T>
void Activate(Context& context, const Activation& activation, const T* x, T* y, int64_t n);

// dx = dy * f'(x). Of x and y, only the one that SavedFor names is read.
template <class T>
void ActivateGrad(Context& context, const Activation& activation, const T* x, const T* y,
                  const T* dy, T* dx, int64_t n);

}  // namespace oarlock

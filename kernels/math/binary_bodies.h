// The table of binary functions on single numbers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/math/binary.h"
#include "kernels/math/integers.h"
#include "kernels/math/scalar.h"

namespace oarlock {
namespace scalar {

template <class V>
OARLOCK_FORMULA V Combined(Binary op, V x, V y) {
  if constexpr (std::is_integral_v<V>) {
    switch (op) {
      case Binary::kAdd: return WrappingAdd(x, y);
      case Binary::kSub: return WrappingSub(x, y);
      case Binary::kMul: return WrappingMul(x, y);
      case Binary::kDiv: return TruncatedDiv(x, y);
      case Binary::kMax: return Max(x, y);
      case Binary::kMin: return Min(x, y);
      case Binary::kPow: return IntegerPow(x, y);
      case Binary::kMod: return FlooredMod(x, y);
      case Binary::kFloorDiv: return FlooredDiv(x, y);
      default: break;
    }
  } else {
    switch (op) {
#define OARLOCK_BINARY(Name, value) \
  case Binary::k##Name: return value;
#include "kernels/math/binary_table.inc"
    }
  }
  return 0;
}

}  // namespace scalar

template <class T>
struct BinaryItem {
  Binary op;
  const T* x;
  const T* y;
  T* out;

  OARLOCK_HD void operator()(int64_t i, int64_t at_x, int64_t at_y) const {
    out[i] = scalar::Combined(op, x[at_x], y[at_y]);
  }
};

}  // namespace oarlock

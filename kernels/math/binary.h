// Functions of two arrays, element by element, with broadcasting. The formulas are in
// binary_table.inc.
#pragma once

#include <cstdint>

#include "framework/device/context.h"
#include "kernels/tensor/walk.h"

namespace oarlock {

enum class Binary : int64_t {
#define OARLOCK_BINARY(Name, ...) k##Name,
#include "kernels/math/binary_table.inc"
};

// out[i] = op(x[i], y[i]). T is float, double, int32_t or int64_t; an integer divisor must not be
// 0. `out` may be an operand that does not repeat. Both forms may be called inside parallel work.
template <class T>
void ApplyBinary(Context& context, Binary op, const T* x, const T* y, T* out, int64_t n);

// The same over a walk of x and y, such as Walk::Broadcast. `out` is contiguous.
template <class T>
void ApplyBinary(Context& context, Binary op, const Walk& walk, const T* x, const T* y, T* out);

}  // namespace oarlock

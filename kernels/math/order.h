// The order of values along an axis. NaN counts as the largest value, and of equal values the
// earlier comes first.
#pragma once

#include <cstdint>

#include "framework/base/dims.h"
#include "framework/device/context.h"

namespace oarlock {

// For each line of x [outer, size, inner], the positions of its first k values in order, into
// [outer, k, inner]. T is float, double, int32_t or int64_t, and k is at most the size.
template <class T>
void FirstInOrder(Context& context, const T* x, AxisView view, int64_t k, bool descending,
                  int64_t* positions);

// The same for the k largest of one contiguous line, on the calling thread of the host.
template <class T>
void FirstInLine(const T* x, int64_t size, int64_t k, int64_t* positions);

// The position in each line of its smallest or largest value or, in either case, of its first NaN.
// Lines must not be empty.
template <class T>
void FindExtremes(Context& context, const T* x, AxisView view, bool largest, int64_t* positions);

}  // namespace oarlock

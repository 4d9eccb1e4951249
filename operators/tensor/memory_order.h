// For ops that work on a tensor of rank 4 in whichever layout it has.
#pragma once

#include "framework/tensor/tensor.h"

namespace oarlock {

// The sizes from the slowest axis in memory to the fastest.
inline Dims InMemoryOrder(const Dims& dims, Layout layout) {
  return layout == Layout::kPlain ? dims : Dims{dims[0], dims[2], dims[3], dims[1]};
}

// Where an axis, counted from the front, stands in that order.
inline int AxisInMemory(int axis, Layout layout) {
  return layout == Layout::kPlain || axis == 0 ? axis : axis == 1 ? 3 : axis - 1;
}

}  // namespace oarlock

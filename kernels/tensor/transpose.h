#pragma once

#include <cstdint>

#include "framework/base/dims.h"
#include "kernels/tensor/strided_copy.h"

namespace oarlock {

// Element i of the result is values[order[i]].
inline Dims Permuted(const Dims& values, const Dims& order) {
  Dims permuted = order;
  for (int64_t& axis : permuted) axis = values[axis];
  return permuted;
}

// `from` has `dims`. Axis i of `to` is its axis order[i].
inline void Transpose(Context& context, int64_t element_bytes, const Dims& dims, const Dims& order,
                      const void* from, void* to) {
  const Dims box = Permuted(dims, order);
  StridedCopy(context, element_bytes, box, from, Permuted(dims.Strides(), order), to,
              box.Strides());
}

}  // namespace oarlock

// Dropout between the layers of a recurrent stack.
#pragma once

#include <cstdint>

#include "kernels/math/random.h"

namespace oarlock {

struct DrawLayerMask {
  RandomStream random;
  float dropped;
  uint8_t* mask;

  OARLOCK_HD void operator()(int64_t i) const {
    mask[i] = random.Uniform<float>(i) >= dropped ? 1 : 0;
  }
};

template <class T>
struct ApplyLayerMask {
  T scale;
  const uint8_t* mask;
  T* values;

  OARLOCK_HD void operator()(int64_t i) const { values[i] = mask[i] != 0 ? values[i] * scale : 0; }
};

}  // namespace oarlock

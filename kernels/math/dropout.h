#pragma once

#include <cstdint>

#include "kernels/math/random.h"

namespace oarlock {

struct DrawKeepMask {
  RandomStream random;
  uint64_t dropped;  // out of 2^32
  uint8_t* mask;

  OARLOCK_HD void operator()(int64_t i) const { mask[i] = random.Bits(i) >> 32 >= dropped ? 1 : 0; }
};

template <class T>
struct ScaleKept {
  const uint8_t* mask;
  const T* x;
  T* out;
  T factor;

  // A product has no branch to guess, and keeps a NaN in sight.
  OARLOCK_HD void operator()(int64_t i) const {
    out[i] = x[i] * (factor * static_cast<T>(mask[i]));
  }
};

}  // namespace oarlock

// The table of activations on vectors, on the calling thread.
#pragma once

#include <cstdint>

#include "kernels/math/activation.h"

namespace oarlock::simd {

void Activate(const Activation& activation, const float* x, float* y, int64_t n);

// `saved` is x or y, as SavedFor says. If the formula reads neither, pass dy.
void ActivateGrad(const Activation& activation, const float* saved, const float* dy, float* dx,
                  int64_t n);

}  // namespace oarlock::simd

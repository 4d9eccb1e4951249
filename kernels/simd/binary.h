#pragma once

#include "kernels/math/binary.h"

namespace oarlock::simd {

// One tile of a broadcast, on the calling thread. Its column steps are 0 or 1.
void ApplyBinary(Binary op, const WalkTile& tile, const float* x, const float* y, float* out);

}  // namespace oarlock::simd
